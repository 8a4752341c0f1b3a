"""A distributed matrix: sparse or dense blocks of rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from cobuy.engine import csr
from cobuy.engine.blocks import Axis, Blocks, in_order
from cobuy.engine.panel import Block


class Matrix:
    def __init__(self, blocks: Blocks[Block], columns: Axis, entries: int) -> None:
        """`entries` is an upper bound, from which plans are chosen without running anything."""
        self.blocks, self.rows, self.columns = blocks, blocks.axis, columns
        self.entries = min(entries, self.rows.size * columns.size)

    @classmethod
    def of(cls, whole: Block, rows: Axis, columns: Axis | None = None) -> "Matrix":
        """From a matrix on the driver."""
        shared = rows.engine.broadcast(whole)
        blocks = rows.load(lambda span: shared.value[span.start : span.stop])
        return cls(blocks, columns or rows.engine.axis_of([whole.shape[1]]), whole.size)

    @classmethod
    def of_blocks(cls, blocks: Blocks[csr_array], columns: Axis) -> "Matrix":
        """From blocks whose heights are not known beforehand. They are computed now, and kept."""
        blocks = blocks.persist()
        heights, entries = np.transpose(blocks.map(lambda block: (block.shape[0], block.nnz)).collect())
        return cls(Blocks(columns.engine.axis_of(heights), source=blocks.source), columns, int(entries.sum()))

    @classmethod
    def identity(cls, axis: Axis) -> "Matrix":
        size = axis.size
        return cls(axis.load(lambda span: csr.diagonal(span, size)), axis, size)

    @property
    def nbytes(self) -> int:
        return 8 * self.entries + 4 * (self.rows.size + self.columns.size)

    @cached_property
    def T(self) -> "Matrix":
        return _Transposed(self)

    def map(self, function: Callable[..., Block], *others: "Matrix | Blocks[Any]") -> "Matrix":
        """A matrix of the same shape, with no more entries than the given matrices have together."""
        entries = self.entries + sum(other.entries for other in others if isinstance(other, Matrix))
        inputs = [other.blocks if isinstance(other, Matrix) else other for other in others]
        return Matrix(self.blocks.map(function, *inputs), self.columns, entries)

    def in_columns(self, marks: NDArray | None) -> "Matrix":
        """With entries only in the columns that are marked, if any marks are given."""
        if marks is None:
            return self
        return self.map(lambda block, marks: csr.where(block, marks[block.indices]), self.rows.each(marks))

    def persist(self) -> "Matrix":
        return Matrix(self.blocks.persist(), self.columns, self.entries)

    def column_sums(self) -> NDArray:
        """The values must be whole numbers, or `summable`."""
        return self.blocks.sum(
            lambda total, block: csr.add_by_column(total, block, np.asarray(block.data)), self.columns.size
        )

    def whole(self) -> Block:
        """On the driver. The caller knows that it fits."""
        return stack(self.blocks.collect(self.nbytes))

    def pattern(self) -> tuple[NDArray, NDArray]:
        """CSR's indptr and indices, on the driver."""
        parts = self.blocks.map(lambda block: (csr.lengths(block), block.indices))
        lengths, indices = zip(*parts.collect(self.nbytes // 2), strict=True)
        return np.concatenate([[0], *lengths]).cumsum(), np.concatenate(indices)


def summable(values: NDArray) -> NDArray:
    """Values rounded so that float64 adds them exactly. Their sum is then the same however blocks are cut."""
    return np.rint(values.astype(np.float64) * 2**24) / 2**24


def stack(blocks: Sequence[Block]) -> Block:
    return (
        np.concatenate(blocks)
        if isinstance(blocks[0], np.ndarray)
        else csr.typed(vstack(blocks, format="csr"))
    )


class _Transposed(Matrix):
    """Shuffled only if its blocks are asked for. A broadcast transposes it on the driver."""

    def __init__(self, original: Matrix) -> None:
        self.T, self.rows, self.columns, self.entries = (
            original,
            original.columns,
            original.rows,
            original.entries,
        )

    def whole(self) -> Block:
        flipped = self.T.whole().T
        return flipped if isinstance(flipped, np.ndarray) else csr.typed(flipped.tocsr())

    @cached_property
    def blocks(self) -> Blocks[Block]:  # type: ignore[override]
        bounds, width = self.rows.bounds, self.columns.size

        def cut(block: csr_array, span: range) -> list[tuple[int, tuple[int, Any]]]:
            return [(target, (span.start, tile)) for target, tile in _tiles(block, span.start, bounds)]

        def join(span: range, tiles: list[tuple[int, Any]]) -> csr_array:
            if not tiles:
                return csr.typed(csr_array((len(span), width)))
            rows, columns, values = map(np.concatenate, zip(*in_order(tiles), strict=True))
            return csr.typed(csr_array((values, (rows - span.start, columns)), shape=(len(span), width)))

        tiles = self.T.blocks.map(cut, self.columns.ranges()).rdd().flatMap(iter)
        return self.rows.gather(tiles, join).persist()


def _tiles(
    block: csr_array, start: int, bounds: tuple[int, ...]
) -> Iterator[tuple[int, tuple[NDArray, ...]]]:
    """The block's transposed entries, as (rows, columns, values) for each target block that gets any."""
    flipped = block.T.tocsr()
    rows = csr.row_numbers(flipped)
    for target, (first, last) in enumerate(pairwise(flipped.indptr[list(bounds)])):
        if last > first:
            yield target, (rows[first:last], flipped.indices[first:last] + start, flipped.data[first:last])
