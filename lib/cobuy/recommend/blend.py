"""The blend: a weighted sum of a candidate's signals, corrected by one small hidden layer. No Spark here."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.kernels.select import kernel, u

# Constant for a user, these tell the hidden layer how far to trust the signals.
CONTEXT = ("history_length", "evidence")
MEAN = " mean"  # ends the names of more such inputs
_HIDDEN = 32
_CHUNK = 512
_GATHERED = 1 << 12  # candidates at a time


@dataclass(frozen=True)
class Inputs:
    """Some of the blend's inputs. Those of an item or a user are held once, and not for each candidate."""

    names: tuple[str, ...]
    values: NDArray  # names x anything
    places: NDArray | None = None  # each candidate's column of `values`, unless it has one of its own

    @classmethod
    def of(cls, values: Mapping[str, NDArray], places: NDArray | None = None) -> "Inputs":
        return cls(tuple(values), np.array(list(values.values()), np.float32), places)


@dataclass(frozen=True)
class Candidates:
    # Users x items. The value is 1 where the signals put an item forward, and 0 where it was only asked about.
    pairs: csr_array
    is_own: NDArray
    groups: tuple[Inputs, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for group in self.groups for name in group.names)

    def inputs(self, chosen: NDArray | slice) -> NDArray:
        """Names x the chosen candidates."""
        return np.concatenate(
            [
                each.values[:, chosen]
                if each.places is None
                else each.values.take(each.places[chosen], axis=1)
                for each in self.groups
                if each.names
            ]
        )


@dataclass(frozen=True)
class Blend:
    """score = z @ linear + relu(z @ inner + bias) @ outer, where z is the inputs less `center`."""

    names: tuple[str, ...]
    center: NDArray
    linear: NDArray
    inner: NDArray
    bias: NDArray
    outer: NDArray
    sampled: float = 1  # it learned from no users outside `cuts.is_sampled` at this rate

    @classmethod
    def fixed(cls, weights: Mapping[str, float]) -> "Blend":
        """The given weights, beside a hidden layer that is switched off."""
        linear = np.array(list(weights.values()), np.float32)
        inner = (
            np.random.default_rng(0).standard_normal((len(linear), _HIDDEN), np.float32) / len(linear) ** 0.5
        )
        return cls(tuple(weights), np.zeros_like(linear), linear, inner, *np.zeros((2, _HIDDEN), np.float32))

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Blend":
        arrays = (
            np.array(stored[name], np.float32) for name in ("center", "linear", "inner", "bias", "outer")
        )
        return replace(cls(tuple(stored["names"]), *arrays), sampled=stored.get("sampled", 1))  # type: ignore[arg-type]

    def to_json(self) -> dict[str, Any]:
        return {field.name: np.asarray(getattr(self, field.name)).tolist() for field in fields(self)}

    @property
    def weights(self) -> dict[str, float]:
        return {
            name: float(weight)
            for name, weight in zip(self.names, self.linear, strict=True)
            if name not in CONTEXT and not name.endswith(MEAN)
        }

    def probabilities(self, found: Candidates) -> csr_array:
        """A softmax over the items that were put forward. Others are on its scale, and change nothing."""
        pairs, weights = found.pairs, (*self._aligned(found), self.bias, self.outer)
        scores = np.empty(pairs.nnz, np.float32)
        for start in range(0, pairs.nnz, _GATHERED):
            chosen = slice(start, start + _GATHERED)
            scores[chosen] = _forward(found.inputs(chosen), *weights).round(4)  # so that equals tie
        return csr.with_values(pairs, _softmax(pairs, scores, among=pairs.data > 0))

    def parts(self, found: Candidates, positions: NDArray, members: NDArray) -> NDArray:
        """How far each group of inputs lifts each candidate above the average one. `members` is groups x inputs."""
        center, linear, inner = self._aligned(found)
        parts = np.empty((len(positions), len(members)), np.float32)
        for start in range(0, len(positions), _GATHERED):
            chosen = slice(start, start + _GATHERED)
            z = found.inputs(positions[chosen]) - center[:, None]
            is_active = (inner.T @ z > -self.bias[:, None]).astype(np.float32)
            parts[chosen] = (members @ ((linear[:, None] + (inner * self.outer) @ is_active) * z)).T
        return parts

    def _aligned(self, found: Candidates) -> tuple[NDArray, ...]:
        """The weights in the order of the inputs. An input that the blend never saw gets zeros."""
        rows = [self.names.index(name) if name in self.names else -1 for name in found.names]
        return tuple(
            np.concatenate([each, 0 * each[:1]])[rows] for each in (self.center, self.linear, self.inner)
        )


def _softmax(pairs: csr_array, scores: NDArray, among: NDArray) -> NDArray:
    """Each entry's odds against the sum of those in its row that are `among` the competitors."""
    highest = csr.reduce_rows(pairs, np.where(among, scores, np.float32(-1e30)), np.maximum)
    odds = np.exp(np.clip(scores - csr.per_entry(pairs, highest), -60, 20))
    totals = csr.reduce_rows(csr.where(pairs, among), odds[among])
    return odds / csr.per_entry(pairs, np.maximum(totals, 1))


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
