"""Fits a blend to examples, by Adam on a softmax cross-entropy per user. No Spark here."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.recommend.blend import Blend, softmax

_BATCH_USERS, _EPOCHS, _MOST_STEPS = 64, 24, 2400
_RATE, _PENALTY, _FEW_USERS = 0.008, 20.0, 2500  # with more users, it learns faster and is held back less


class Example(NamedTuple):
    """One user's candidates."""

    inputs: NDArray  # candidates x inputs
    is_hit: NDArray
    is_new: NDArray  # to this user
    offsets: NDArray  # the log of how many candidates each stands for
    found_by: NDArray  # for each hit, a bit per signal that put it forward


@dataclass(frozen=True)
class _Batch:
    z: NDArray  # candidates x standardized inputs
    rows: csr_array  # a row per user
    offsets: NDArray
    # For each question: which candidates compete, and for how much. `targets` shares that among the hits.
    questions: list[tuple[NDArray, NDArray]]
    targets: NDArray

    @classmethod
    def of(cls, examples: list[Example], center: NDArray, scale: NDArray, weight: float) -> "_Batch":
        """It asks what a user buys next and, since most lists leave out repeats, what new item they buy next."""
        inputs, is_hit, is_new, offsets, _ = map(np.concatenate, zip(*examples, strict=True))
        starts = np.cumsum([0, *(len(example.is_hit) for example in examples)])
        rows, targets = csr.make(starts, np.zeros(len(is_hit)), is_hit, 1), np.zeros(len(is_hit), np.float32)
        questions = []
        asked = [(is_new, weight)] if is_new.all() else [(is_new | True, weight / 2), (is_new, weight / 2)]
        for among, share in asked:
            hits = csr.per_entry(rows, csr.reduce_rows(rows, rows.data * among))
            stakes = (share * (hits > 0) * among).astype(np.float32)
            questions.append((among, stakes))
            targets += stakes * is_hit / np.maximum(hits, 1)
        return cls((inputs - center) / scale, rows, offsets, questions, targets)

    def slopes(self, scores: NDArray) -> NDArray:
        """Of the loss, by each candidate's score."""
        scores = scores + self.offsets
        return (
            sum(softmax(self.rows, scores, among) * stakes for among, stakes in self.questions) - self.targets
        )


def fit(start: Blend, examples: list[Example], most_steps: int = _MOST_STEPS) -> Blend:
    """Starts from `start`, and is drawn back toward it. Examples come in a random order, each with a hit."""
    center, scale = _moments(examples)
    count = -(-len(examples) // _BATCH_USERS)
    # Users weigh the same, as in the metrics.
    batches = [_Batch.of(examples[first::count], center, scale, count) for first in range(count)]
    prior = start.linear * scale
    weights = linear, inner, bias, outer = [
        each.copy() for each in (prior, start.inner, start.bias, start.outer)
    ]
    moments = [(np.zeros_like(each), np.zeros_like(each)) for each in weights]
    boldness = max(1, len(examples) / _FEW_USERS) ** 0.5
    steps = min(_EPOCHS * max(count, 10), most_steps)
    for step in range(steps):
        batch = batches[step % count]
        hidden = np.maximum(batch.z @ inner + bias, 0)
        slope = batch.slopes(batch.z @ linear + hidden @ outer)
        active = (hidden > 0) * slope[:, None]
        gradients = slope @ batch.z, batch.z.T @ active * outer, active.sum(axis=0) * outer, slope @ hidden
        rate = (
            _RATE
            * min(boldness, 2)
            * (1 - step / steps)
            * (1 - 0.99 ** (step + 1)) ** 0.5
            / (1 - 0.9 ** (step + 1))
        )
        for weight, rest, gradient, (mean, square) in zip(
            weights, (prior, 0, 0, 0), gradients, moments, strict=True
        ):
            gradient = gradient + _PENALTY / boldness * (weight - rest)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weight -= rate * mean / (np.sqrt(square) + 1e-6)
    return replace(
        start, center=center, linear=linear / scale, inner=inner / scale[:, None], bias=bias, outer=outer
    )


def hit_chances(blend: Blend, example: Example) -> NDArray:
    """Each hit's chance: among all candidates for a repeat, and else among the new ones."""
    z = example.inputs - blend.center
    scores = z @ blend.linear + np.maximum(z @ blend.inner + blend.bias, 0) @ blend.outer + example.offsets
    odds = np.exp(scores.astype(np.float64) - scores.max())
    totals = np.where(example.is_new[example.is_hit], odds[example.is_new].sum(), odds.sum())
    return odds[example.is_hit] / totals


def _moments(examples: list[Example]) -> tuple[NDArray, NDArray]:
    """Each input's mean and spread. One that hardly varies is not blown up."""
    sample = np.concatenate([example.inputs for example in examples[:1000]]).astype(np.float32)
    return sample.mean(axis=0, dtype=float).astype(np.float32), np.maximum(sample.std(axis=0), 0.5)
