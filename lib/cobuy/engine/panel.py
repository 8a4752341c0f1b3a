"""One cell of the block join: a block of A's rows against a panel of B's columns. No Spark here."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.hubs import Hubs, Ranked
from cobuy.engine.kernels import dense, sparse
from cobuy.engine.subset import Subset

Block: TypeAlias = csr_array | NDArray


@dataclass(frozen=True)
class Measure:
    """How the sum for a row of A and a column of B becomes a score. `dot` leaves it as it is.

    `jaccard`, `dice` and `count` sum minima, which for binary vectors is their overlap. `after` and `near`
    take entries as places in a sequence, from 2 up, and sum 1 / gap where B's follows A's, or either does.
    """

    name: Literal["dot", "count", "jaccard", "dice", "cosine", "after", "near"] = "dot"
    shrink: float = 0

    @property
    def combine(self) -> int:
        others = {"dot": sparse.TIMES, "cosine": sparse.TIMES, "after": sparse.AFTER, "near": sparse.NEAR}
        return others.get(self.name, sparse.MINIMUM)

    def norms(self, owners: NDArray, values: NDArray, size: int) -> NDArray:
        if self.name == "cosine":
            return np.sqrt(np.bincount(owners, np.square(values, dtype=np.float64), size))
        return np.bincount(owners, values, size).astype(np.float64)

    def divisors(self, left: csr_array) -> NDArray:
        """Each row's (a, b, c) in the denominator a + b * (the column's norm) + c * sum."""
        own = self.norms(csr.row_numbers(left), left.data, left.shape[0]) if self.has_norms else 0
        terms = {"jaccard": (own, 1, -1), "dice": (own / 2, 0.5, 0), "cosine": (0, own, 0)}
        divisors = np.empty((left.shape[0], 3))
        divisors[:, 0], divisors[:, 1], divisors[:, 2] = terms.get(self.name, (1, 0, 0))
        divisors[:, 0] += self.shrink
        return divisors

    @property
    def has_norms(self) -> bool:
        return self.name in ("jaccard", "dice", "cosine")


@dataclass(frozen=True)
class Panel:
    """Some of B's columns, laid out for the kernels."""

    columns: range
    width: int  # of all of B
    vectors: NDArray | None = None  # a dense B: one row per column
    arrays: sparse.Csr | None = None  # a sparse B. Its values are left out if they are all 1.
    present: Subset | None = None  # the rows that `arrays` holds, if not all
    norms: NDArray | None = None
    ascends: bool = False  # whether each row of `arrays` is in order of column
    hubs: Hubs | None = None

    @classmethod
    def whole(cls, right: Block, measure: Measure) -> "Panel":
        width = right.shape[1]
        if isinstance(right, np.ndarray):
            return cls(range(width), width, vectors=np.require(right.T, np.float32, ["C", "W"]))
        return cls._sparse(csr.typed(right), measure, range(width), width, None)

    @classmethod
    def part(cls, transposed: Block, start: int, width: int, measure: Measure) -> "Panel":
        """From B's columns, given as rows. Only the inner indices in use take room."""
        columns = range(start, start + transposed.shape[0])
        if isinstance(transposed, np.ndarray):
            return cls(columns, width, vectors=np.require(transposed, np.float32, ["C", "W"]))
        present = Subset.of(transposed.indices)
        indices = present.places(transposed.indices)
        # One more row, left empty, stands for every index that is absent.
        compact = csr.make(transposed.indptr, indices, transposed.data, len(present.members) + 1)
        return cls._sparse(csr.typed(compact.T.tocsr()), measure, columns, width, present)

    @classmethod
    def _sparse(
        cls, b: csr_array, measure: Measure, columns: range, width: int, present: Subset | None
    ) -> "Panel":
        norms = measure.norms(b.indices, b.data, len(columns)) if measure.has_norms else None
        b, hubs = (b, None) if measure.has_norms else Hubs.find(b)
        values = np.empty(0, np.float32) if (b.data == 1).all() else b.data
        return cls(
            columns,
            width,
            None,
            (b.indptr, b.indices, values),
            present,
            norms,
            bool(b.has_sorted_indices),
            hubs,
        )

    def top_k(
        self,
        left: Block,
        excluded: csr_array | None = None,
        *,
        measure: Measure,
        k: int,
        multipliers: NDArray | None = None,
        least: float = 0,
    ) -> Ranked:
        size, start = len(self.columns), self.columns.start
        mask = self._own(csr_array((left.shape[0], self.width)) if excluded is None else excluded)[0]
        factors = (
            np.ones(size, np.float32)
            if multipliers is None
            else multipliers[start : start + size].astype(np.float32, copy=False)
        )
        if self.vectors is not None:
            indptr, indices, scores = dense.top_k(left, self.vectors, mask, factors, k)
            return csr.make(indptr, indices + start, scores, self.width), scores
        operand, right, combine = self.operands(left, measure)
        norms = np.zeros(size) if self.norms is None else self.norms
        scoring = measure.divisors(left), norms, max(float(least), np.finfo(float).tiny), mask, factors, k
        limits = self.hubs.limits if self.hubs else np.empty(0, np.float32)
        whole = csr.make(*operand, len(right[0]) - 1)

        def rank(read: csr_array, looked_up: csr_array | None = None) -> Ranked:
            looked_up = csr.typed(csr_array(read.shape)) if looked_up is None else looked_up
            first, second = ((each.indptr, each.indices, each.data) for each in (read, looked_up))
            indptr, indices, scores, sums = sparse.top_k(first, right, combine, *scoring, second, limits)
            return csr.make(indptr, indices + start, scores, self.width), sums

        if self.hubs and measure == Measure():
            return self.hubs.top_k(whole, np.diff(right[0]), rank, k, float(factors.max()))
        return rank(whole)

    def sums_at(self, left: Block, pairs: csr_array, *, measure: Measure) -> NDArray:
        """One sum per entry of `pairs`: zero outside this panel."""
        own, inside = self._own(pairs)
        result = np.zeros(pairs.nnz, np.float32)
        if self.vectors is not None:
            result[inside] = dense.sums_at(np.require(left, np.float32, ["C", "W"]), self.vectors, own)
        else:
            result[inside] = sparse.sums_at(*self.operands(left, measure), len(self.columns), own)
        return result

    def largest_terms(
        self, left: csr_array, pairs: csr_array, *, measure: Measure
    ) -> tuple[NDArray, NDArray]:
        """One term and inner index per entry of `pairs`: 0 and -1 outside this panel."""
        own, inside = self._own(pairs)
        terms, inners = np.zeros(pairs.nnz, np.float32), np.full(pairs.nnz, -1, np.int32)
        terms[inside], inners[inside] = sparse.largest_terms(
            *self.operands(left, measure), len(self.columns), self.ascends, own
        )
        if self.present:
            inners = np.append(self.present.members, -1)[inners].astype(np.int32)
        return terms, inners

    def _own(self, block: csr_array) -> tuple[sparse.Pattern, NDArray | slice]:
        """The block's entries in this panel's columns, renumbered from 0, and which ones they are."""
        block = csr.typed(block)
        if len(self.columns) == self.width:
            return (block.indptr, block.indices), slice(None)
        inside = (block.indices >= self.columns.start) & (block.indices < self.columns.stop)
        block = csr.where(block, inside)
        return (block.indptr, block.indices - self.columns.start), inside

    def operands(self, left: csr_array, measure: Measure) -> tuple[sparse.Csr, sparse.Csr, int]:
        assert self.arrays is not None
        left = csr.typed(left)
        indices = self.present.places(left.indices) if self.present else left.indices
        combine, values = measure.combine, left.data
        if not len(self.arrays[2]):
            combine, values = sparse.LEFT, np.minimum(values, 1) if combine == sparse.MINIMUM else values
        return (left.indptr, indices, values), self.arrays, combine


def merge_ranked(parts: list[Ranked], k: int) -> Ranked:
    """The k best of several panels' lists. Panels come in order of column, so ties still go to the lower."""
    chained, order = csr.chain([scores for scores, _ in parts])
    scores, positions = csr.best(chained, k)
    return scores, np.concatenate([sums for _, sums in parts])[order[positions]]
