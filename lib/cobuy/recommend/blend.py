"""The blend: a weighted sum of a candidate's signals, corrected by one small hidden layer. No Spark here."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.kernels.select import kernel, u

# Constant for a user, these tell the hidden layer how far to trust the signals.
CONTEXT = ("history_length", "evidence")
_HIDDEN = 24
_CHUNK = 512


@dataclass(frozen=True)
class Candidates:
    pairs: csr_array  # users x items
    signals: tuple[str, ...]
    inputs: NDArray  # (signals, then CONTEXT) x entries of `pairs`

    @classmethod
    def of(
        cls,
        pairs: csr_array,
        signals: tuple[str, ...],
        sums: Mapping[str, NDArray],
        per_item: Mapping[str, NDArray],
        lengths: NDArray,
    ) -> "Candidates":
        """A product's sum counts by its ratio to the mean over the user's candidates."""
        inputs, means = np.empty((len(signals) + len(CONTEXT), pairs.nnz), np.float32), []
        for row, name in zip(inputs, signals, strict=False):
            if name in per_item:
                row[:] = per_item[name][pairs.indices]
                continue
            np.maximum(sums[name], 0, out=row)
            means.append(csr.row_means(pairs, row))
            row /= csr.per_entry(pairs, means[-1] + np.float32(1e-20))
            np.log1p(row, out=row)
        inputs[-2] = csr.per_entry(pairs, np.log(np.maximum(lengths, 1)))
        inputs[-1] = csr.per_entry(pairs, np.log(means[0] + 1e-3))
        return cls(pairs, signals, inputs)


@dataclass(frozen=True)
class Blend:
    """score = z @ linear + relu(z @ inner + bias) @ outer, where z is the inputs less `center`."""

    names: tuple[str, ...]
    center: NDArray
    linear: NDArray
    inner: NDArray
    bias: NDArray
    outer: NDArray

    @classmethod
    def fixed(cls, weights: Mapping[str, float]) -> "Blend":
        """The given weights, beside a hidden layer that is switched off."""
        linear = np.array([*weights.values(), *(0 for _ in CONTEXT)], np.float32)
        inner = (
            np.random.default_rng(0).standard_normal((len(linear), _HIDDEN), np.float32) / len(linear) ** 0.5
        )
        return cls(
            (*weights, *CONTEXT), np.zeros_like(linear), linear, inner, *np.zeros((2, _HIDDEN), np.float32)
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Blend":
        return cls(
            tuple(stored["names"]), *(np.array(stored[field.name], np.float32) for field in fields(cls)[1:])
        )

    def to_json(self) -> dict[str, Any]:
        return {field.name: np.asarray(getattr(self, field.name)).tolist() for field in fields(self)}

    @property
    def weights(self) -> dict[str, float]:
        return {
            name: float(weight)
            for name, weight in zip(self.names, self.linear, strict=True)
            if name not in CONTEXT
        }

    def probabilities(self, found: Candidates) -> csr_array:
        """A softmax over each user's candidates."""
        center, linear, inner = self._aligned(found)
        scores = _forward(found.inputs, center, linear, inner, self.bias, self.outer)
        return csr.with_values(found.pairs, softmax(found.pairs, scores))

    def parts(self, found: Candidates, positions: NDArray) -> NDArray:
        """Candidates x signals: how far each signal lifts the candidate above the user's average one."""
        center, linear, inner = self._aligned(found)
        inputs, users = found.inputs[:, positions].T, csr.row_numbers(found.pairs)[positions]
        active = (inputs - center) @ inner + self.bias > 0
        slopes = linear + (active * self.outer) @ inner.T
        usual = np.column_stack([csr.row_means(found.pairs, row) for row in found.inputs])[users]
        return np.maximum(slopes * (inputs - usual), 0)[:, : len(found.signals)]

    def _aligned(self, found: Candidates) -> tuple[NDArray, ...]:
        """The weights in the order of the inputs. An input that the blend never saw gets zeros."""
        rows = [self.names.index(name) if name in self.names else -1 for name in (*found.signals, *CONTEXT)]
        return tuple(
            np.concatenate([each, 0 * each[:1]])[rows] for each in (self.center, self.linear, self.inner)
        )


def softmax(pairs: csr_array, scores: NDArray) -> NDArray:
    odds = np.exp(np.maximum(scores - csr.per_entry(pairs, csr.reduce_rows(pairs, scores, np.maximum)), -60))
    return odds / csr.per_entry(pairs, csr.reduce_rows(pairs, odds))


@kernel
def _forward(
    inputs: NDArray, center: NDArray, linear: NDArray, inner: NDArray, bias: NDArray, outer: NDArray
) -> NDArray:
    """Unlike BLAS, this gives a candidate the same score wherever in a block it lies."""
    count = inputs.shape[1]
    scores, z = np.zeros(count, np.float32), np.zeros((len(center), _CHUNK), np.float32)
    total, unit = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    for start in range(0, count, _CHUNK):
        size = min(_CHUNK, count - start)
        total[:] = 0
        for s in range(len(center)):
            middle, weight = center[s], linear[s]
            for c in range(size):
                z[u(s), u(c)] = inputs[u(s), u(start + c)] - middle
                total[u(c)] += weight * z[u(s), u(c)]
        for h in range(len(bias) if outer.any() else 0):
            unit[:] = bias[h]
            for s in range(len(center)):
                weight = inner[s, h]
                for c in range(_CHUNK):
                    unit[u(c)] += weight * z[u(s), u(c)]
            weight = outer[h]
            for c in range(_CHUNK):
                total[u(c)] += weight * max(unit[u(c)], np.float32(0))
        scores[start : start + size] = total[:size]
    return scores
