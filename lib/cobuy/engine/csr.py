"""Row-wise operations on one sparse block. A row's entries keep their order, which may be by rank."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from cobuy.engine.kernels import dense, select


def make(indptr: ArrayLike, indices: ArrayLike, values: ArrayLike, width: int) -> csr_array:
    """A block with the types that the kernels are compiled for."""
    starts = np.require(indptr, np.int32, ["C", "W"])
    arrays = (np.require(values, np.float32, ["C", "W"]), np.require(indices, np.int32, ["C", "W"]), starts)
    return csr_array(arrays, shape=(len(starts) - 1, width))


def typed(block: csr_array) -> csr_array:
    return make(block.indptr, block.indices, block.data, block.shape[1])


def from_rows(rows: NDArray, columns: NDArray, values: ArrayLike, shape: tuple[int, int]) -> csr_array:
    """A block from entries that are in order of row."""
    indptr = np.concatenate([[0], np.bincount(rows, minlength=shape[0]).cumsum()])
    return make(indptr, columns, np.broadcast_to(values, len(columns)), shape[1])


def diagonal(rows: range, width: int) -> csr_array:
    return make(np.arange(len(rows) + 1), np.arange(rows.start, rows.stop), np.ones(len(rows)), width)


def repeated(columns: NDArray, shape: tuple[int, int]) -> csr_array:
    """Ones at the same columns in every row."""
    count = shape[0] * len(columns)
    return make(np.arange(shape[0] + 1) * len(columns), np.tile(columns, shape[0]), np.ones(count), shape[1])


def lengths(block: csr_array) -> NDArray:
    return np.diff(block.indptr)


def per_entry(block: csr_array, per_row: NDArray) -> NDArray:
    return np.repeat(per_row, lengths(block), axis=0)


def row_numbers(block: csr_array) -> NDArray:
    return per_entry(block, np.arange(block.shape[0], dtype=np.int32))


def places(block: csr_array) -> NDArray:
    """Each entry's place in its row, from 0."""
    return np.arange(block.nnz, dtype=np.int32) - per_entry(block, block.indptr[:-1])


def leading(block: csr_array, counts: NDArray) -> csr_array:
    """Each row's first entries, as many as its count."""
    return where(block, places(block) < per_entry(block, counts))


def ranks(block: csr_array, keys: NDArray) -> NDArray:
    """How many entries of its row have a lower key than each entry. Keys are integers below 2**42."""
    keys = row_numbers(block).astype(np.int64) << 42 | keys
    order = np.argsort(keys)
    first_of_equals = np.maximum.accumulate(np.arange(len(keys)) * (np.diff(keys[order], prepend=-1) > 0))
    result = np.empty(len(keys), np.int32)
    result[order] = first_of_equals - per_entry(block, block.indptr[:-1])
    return result


def reduce_rows(block: csr_array, values: NDArray, operation: np.ufunc = np.add) -> NDArray:
    """One value per row, from one per entry. An empty row gives zero."""
    filled = lengths(block) > 0
    result = np.zeros((block.shape[0], *values.shape[1:]), values.dtype)
    result[filled] = operation.reduceat(values, block.indptr[:-1][filled], axis=0)
    return result


def add_by_column(total: NDArray, block: csr_array, values: NDArray) -> None:
    """Add each entry's value, or row of values, to the total of its column."""
    wide = np.ascontiguousarray(values, np.float64).reshape(block.nnz, math.prod(total.shape[1:]))
    dense.add_at(total.reshape(len(total), wide.shape[1]), block.indices.astype(np.int32, copy=False), wide)


def row_means(block: csr_array, values: NDArray) -> NDArray:
    return reduce_rows(block, values) / np.maximum(lengths(block), 1).astype(values.dtype)


def with_values(block: csr_array, values: ArrayLike) -> csr_array:
    return make(block.indptr, block.indices, np.broadcast_to(values, block.nnz), block.shape[1])


def scaled(block: csr_array, rows: NDArray | None = None, columns: NDArray | None = None) -> csr_array:
    values = block.data if rows is None else block.data * per_entry(block, rows)
    return with_values(block, values if columns is None else values * columns[block.indices])


def where(block: csr_array, keep: NDArray) -> csr_array:
    """The entries for which `keep` is true."""
    if keep.all():
        return block
    kept = np.concatenate([[0], keep.cumsum(dtype=np.int32)])
    return make(kept[block.indptr], block.indices[keep], block.data[keep], block.shape[1])


def of_rows(block: csr_array, keep: NDArray) -> csr_array:
    """With the other rows empty."""
    return block if keep.all() else where(block, per_entry(block, keep))


def best(block: csr_array, k: int, by: NDArray | None = None) -> tuple[csr_array, NDArray]:
    """Each row's k entries that are highest (in `by`, if given), best first, and their former positions."""
    indptr, positions = select.best_in_rows(
        block.indptr, block.data if by is None else by.astype(np.float32), k
    )
    return make(indptr, block.indices[positions], block.data[positions], block.shape[1]), positions


def chain(blocks: Sequence[csr_array]) -> tuple[csr_array, NDArray]:
    """Each row's entries from one block after another, and their positions among the blocks' values."""
    if len(blocks) == 1:
        return blocks[0], np.arange(blocks[0].nnz)
    order = np.argsort(np.concatenate([row_numbers(block) for block in blocks]), kind="stable")
    indices, values = (
        np.concatenate(arrays)[order] for arrays in zip(*((b.indices, b.data) for b in blocks), strict=True)
    )
    return make(
        np.sum([block.indptr for block in blocks], axis=0), indices, values, blocks[0].shape[1]
    ), order


def merged(blocks: Sequence[csr_array]) -> csr_array:
    """The entries of all blocks, which agree wherever they overlap."""
    if len(blocks) == 1:
        return blocks[0]
    chained, result = chain(blocks)[0], union(blocks)
    result.data[find(result, row_numbers(chained), chained.indices)] = chained.data
    return result


def find(block: csr_array, rows: NDArray, columns: NDArray) -> NDArray:
    """The position of the entry at each place, or -1. The block's rows ascend by column."""
    rows, columns = np.broadcast_arrays(rows, columns)
    places = (each.astype(np.int32).ravel() for each in (rows, columns))
    return select.find(block.indptr, block.indices, *places).reshape(rows.shape)


def contains(block: csr_array, rows: NDArray, columns: NDArray) -> NDArray:
    return find(block, rows, columns) >= 0


def at(block: csr_array, pairs: csr_array) -> csr_array:
    """The block's values at the entries of `pairs`, or zero. Its rows ascend by column."""
    return with_values(pairs, np.append(block.data, 0)[find(block, row_numbers(pairs), pairs.indices)])


def union(blocks: Sequence[csr_array]) -> csr_array:
    """The places where any block has an entry, ascending in each row."""
    starts = np.array([block.indptr for block in blocks], np.int64)
    starts += np.cumsum([0, *(block.nnz for block in blocks[:-1])])[:, None]
    columns = np.concatenate([block.indices for block in blocks], dtype=np.int32)
    indptr, indices = select.union(starts, columns, blocks[0].shape[1])
    return make(indptr, indices, np.ones(len(indices), np.float32), blocks[0].shape[1])
