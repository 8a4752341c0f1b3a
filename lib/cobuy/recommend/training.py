"""Fits a blend to examples, by Adam on a softmax cross-entropy per user. No Spark here."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.kernels.select import kernel, u
from cobuy.recommend.blend import MEAN, Blend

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
    z: NDArray  # standardized inputs x candidates
    rows: csr_array  # a row per user, with ones at the hits
    offsets: NDArray
    found_by: NDArray
    # For each question: which candidates compete, and for how much. `targets` shares that among the hits.
    questions: list[tuple[NDArray, NDArray]]
    targets: NDArray

    @classmethod
    def of(cls, examples: list[Example], center: NDArray, scale: NDArray, weight: float) -> "_Batch":
        """It asks what a user buys next and, since most lists leave out repeats, what new item they buy next."""
        inputs, is_hit, is_new, offsets, found_by = map(np.concatenate, zip(*examples, strict=True))
        starts = np.cumsum([0, *(len(example.is_hit) for example in examples)])
        rows, targets = csr.make(starts, np.zeros(len(is_hit)), is_hit, 1), np.zeros(len(is_hit), np.float32)
        questions = []
        asked = [(is_new, weight)] if is_new.all() else [(is_new | True, weight / 2), (is_new, weight / 2)]
        for among, share in asked:
            hits = csr.per_entry(rows, csr.reduce_rows(rows, rows.data * among))
            stakes = (share * (hits > 0) * among).astype(np.float32)
            questions.append((among, stakes))
            targets += stakes * is_hit / np.maximum(hits, 1)
        z = (inputs.T.astype(np.float32, order="C") - center[:, None]) / scale[:, None]
        return cls(z, rows, offsets, found_by, questions, targets)

    def chances(self, weights: list[NDArray]) -> tuple[NDArray, list[NDArray]]:
        """The hidden units x candidates, and each candidate's chance in each question."""
        linear, inner, bias, outer = weights
        hidden = inner.T @ self.z
        scores = linear @ self.z + self.offsets
        _activate(hidden, bias, outer, scores)
        highest = csr.reduce_rows(self.rows, scores, np.maximum)
        odds = np.exp(np.maximum(scores - csr.per_entry(self.rows, highest), -60))
        totals = (csr.reduce_rows(self.rows, odds * among) for among, _ in self.questions)
        return hidden, [odds / csr.per_entry(self.rows, total + np.float32(1e-30)) for total in totals]

    def gradients(self, weights: list[NDArray]) -> tuple[NDArray, ...]:
        (hidden, chances), outer = self.chances(weights), weights[-1]
        slopes = sum(
            (each * stakes for each, (_, stakes) in zip(chances, self.questions, strict=True)), -self.targets
        )
        by_outer = hidden @ slopes
        active = _gate(hidden, slopes)
        return self.z @ slopes, self.z @ active.T * outer, active.sum(axis=1) * outer, by_outer


class Trainer:
    """Examples come in a random order, each with a hit. A fit starts from `start`, and is drawn back toward it."""

    def __init__(self, start: Blend, examples: list[Example]) -> None:
        self.start, (self.center, self.scale) = start, _moments(examples)
        self.boldness = max(1, len(examples) / _FEW_USERS) ** 0.5
        count = -(-len(examples) // _BATCH_USERS)
        # Users weigh the same, as in the metrics.
        self.batches = [
            _Batch.of(examples[first::count], self.center, self.scale, count) for first in range(count)
        ]

    def fit(self) -> Blend:
        linear, inner, bias, outer = self._descend(min(_EPOCHS * max(len(self.batches), 10), _MOST_STEPS))
        unscaled = linear / self.scale, inner / self.scale[:, None]
        return replace(
            self.start, center=self.center, linear=unscaled[0], inner=unscaled[1], bias=bias, outer=outer
        )

    def hits(self, steps: int, without: Collection[str]) -> tuple[NDArray, ...]:
        """After a short fit without some signals: each hit's chance, weight and `found_by`, in each question."""
        weights, parts = self._descend(steps, without), []
        for batch in self.batches:
            is_hit = batch.rows.data > 0
            for chances, (among, _) in zip(batch.chances(weights)[1], batch.questions, strict=True):
                parts.append((chances[is_hit], (batch.targets * among)[is_hit], batch.found_by))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def _descend(self, steps: int, without: Collection[str] = ()) -> list[NDArray]:
        start, used = (
            self.start,
            np.array([name.removesuffix(MEAN) not in without for name in self.start.names]),
        )
        prior, masks = start.linear * self.scale * used, (used, used[:, None], True, True)
        weights = [prior.copy(), start.inner * used[:, None], start.bias.copy(), start.outer.copy()]
        moments = [(np.zeros_like(each), np.zeros_like(each)) for each in weights]
        for step in range(steps):
            gradients = self.batches[step % len(self.batches)].gradients(weights)
            unbiasing = (1 - 0.99 ** (step + 1)) ** 0.5 / (1 - 0.9 ** (step + 1))
            rate = _RATE * min(self.boldness, 2) * (1 - step / steps) * unbiasing
            for weight, rest, mask, gradient, (mean, square) in zip(
                weights, (prior, 0, 0, 0), masks, gradients, moments, strict=True
            ):
                gradient = gradient * mask + _PENALTY / self.boldness * (weight - rest)
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient**2 - square)
                weight -= rate * mean / (np.sqrt(square) + 1e-6)
        return weights


def _moments(examples: list[Example]) -> tuple[NDArray, NDArray]:
    """Each input's mean and spread. One that hardly varies is not blown up."""
    sample = np.concatenate([example.inputs for example in examples[:1000]]).astype(np.float32)
    return sample.mean(axis=0, dtype=float).astype(np.float32), np.maximum(sample.std(axis=0), 0.5)


@kernel
def _activate(hidden: NDArray, bias: NDArray, outer: NDArray, scores: NDArray) -> None:
    """In place: the units' outputs, and the scores with them."""
    for h in range(len(hidden)):
        for c in range(len(scores)):
            output = hidden[u(h), u(c)] = max(hidden[u(h), u(c)] + bias[u(h)], np.float32(0))
            scores[u(c)] += outer[u(h)] * output


@kernel
def _gate(hidden: NDArray, slopes: NDArray) -> NDArray:
    """In place: each candidate's slope where a unit is active, and else zero."""
    for h in range(len(hidden)):
        for c in range(len(slopes)):
            hidden[u(h), u(c)] = slopes[u(c)] if hidden[u(h), u(c)] > 0 else np.float32(0)
    return hidden
