"""Fits a blend to examples, by Adam on a softmax cross-entropy per user. No Spark here."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.recommend.blend import Blend, softmax

_STEPS, _BATCH_USERS, _RATE, _PENALTY = 600, 64, 0.02, 15.0

Example = tuple[NDArray, NDArray]  # one user's candidates x inputs, and which candidates were held out


def fit(start: Blend, examples: list[Example]) -> Blend:
    """Starts from `start`, and is drawn back toward it. Examples come in a random order, each with a hit."""
    total = np.sum([inputs.sum(axis=0, dtype=float) for inputs, _ in examples], axis=0)
    center = (total / sum(len(hits) for _, hits in examples)).astype(np.float32)
    count = -(-len(examples) // _BATCH_USERS)
    # Users weigh the same, as in the metrics. Where each has many hits, the data outweigh the penalty more.
    evidence = float(np.mean([np.sqrt(hits.sum()) for _, hits in examples]))
    batches = [_batch(examples[first::count], center, evidence) for first in range(count)]
    weights = linear, inner, bias, outer = [
        each.copy() for each in (start.linear, start.inner, start.bias, start.outer)
    ]
    moments = [(np.zeros_like(each), np.zeros_like(each)) for each in weights]
    for step in range(_STEPS):
        z, targets = batches[step % count]
        hidden = np.maximum(z @ inner + bias, 0)
        slope = (softmax(targets, z @ linear + hidden @ outer) * evidence - targets.data) * count
        active = (hidden > 0).astype(np.float32)
        gradients = slope @ z, (z.T * slope) @ active * outer, slope @ active * outer, slope @ hidden
        rate = _RATE * (1 - step / _STEPS) * (1 - 0.99 ** (step + 1)) ** 0.5 / (1 - 0.9 ** (step + 1))
        for weight, prior, gradient, (mean, square) in zip(
            weights, (start.linear, 0, 0, 0), gradients, moments, strict=True
        ):
            gradient = gradient + _PENALTY * (weight - prior)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weight -= rate * mean / (np.sqrt(square) + 1e-6)
    return replace(start, center=center, linear=linear, inner=inner, bias=bias, outer=outer)


def _batch(examples: list[Example], center: NDArray, weight: float) -> tuple[NDArray, csr_array]:
    """The centered inputs, and each user's hits as shares of `weight`."""
    targets = np.concatenate([weight * hits / hits.sum() for _, hits in examples])
    starts = np.cumsum([0, *(len(hits) for _, hits in examples)])
    return np.concatenate([inputs for inputs, _ in examples]) - center, csr.make(
        starts, np.zeros(len(targets)), targets, 1
    )
