"""The product of two embeddings, each with one vector per row."""

import numpy as np
from numpy.typing import NDArray

from cobuy.engine.kernels.jit import compiled
from cobuy.engine.kernels.select import (
    LOWEST_KEY,
    keep_best,
    kernel,
    key_index,
    key_score,
    pack_key,
    sort_best,
    u,
)
from cobuy.engine.kernels.sparse import Pattern

_CELLS = 1 << 22  # scores held at a time


def top_k(
    left: NDArray, right: NDArray, excluded: Pattern, multipliers: NDArray, k: int
) -> tuple[NDArray, NDArray, NDArray]:
    """Each row's k best scores, of either sign, as CSR arrays. A row of zeros has none."""
    k = min(k, len(right))
    ranked, counts = np.empty((len(left), k), np.int64), np.zeros(len(left), np.int32)
    # In float64, the order in which BLAS adds does not reach a float32 score.
    columns = right.T.astype(np.float64)
    step = max(1, _CELLS // max(1, len(right)))
    for start in range(0, len(left), step):
        rows = slice(start, start + step)
        bounds = excluded[0][start : start + step + 1]
        counts[rows] = _rank(left[rows] @ columns, (bounds, excluded[1]), multipliers, ranked[rows])
    counts[~left.any(axis=1)] = 0
    indices, scores = _unpack(ranked[np.arange(k) < counts[:, None]])
    return np.concatenate([[0], counts.cumsum()]).astype(np.int32), indices, scores


@kernel
def _rank(scores: NDArray, excluded: Pattern, multipliers: NDArray, ranked: NDArray) -> NDArray:
    k = ranked.shape[1]
    counts, keys = np.zeros(len(scores), np.int32), np.empty(2 * k + 32, np.int64)
    for row in range(len(scores)):
        line = scores[row]
        for p in range(excluded[0][row], excluded[0][row + 1]):
            line[excluded[1][p]] = np.nan
        count, floor = 0, LOWEST_KEY
        for j in range(len(line)):
            total, multiplier = line[u(j)], multipliers[u(j)]
            if multiplier != 1:  # a boost must raise a negative score too
                total = np.nan if multiplier == 0 else total * multiplier if total > 0 else total / multiplier
            key = pack_key(total, j)
            if key > floor and not np.isnan(total):
                keys[u(count)] = key
                count += 1
                if count == len(keys):
                    floor, count = keep_best(keys, count, k), k
        counts[row] = sort_best(keys, count, k, ranked[row])
    return counts


@kernel
def _unpack(keys: NDArray) -> tuple[NDArray, NDArray]:
    indices, scores = np.empty(len(keys), np.int32), np.empty(len(keys), np.float32)
    for i, key in enumerate(keys):
        indices[i], scores[i] = key_index(key), key_score(key)
    return indices, scores


# Reordering lets the sum vectorize, and as above it is too fine to reach the result.
@compiled(fastmath={"reassoc"})
def sums_at(left: NDArray, right: NDArray, pairs: Pattern) -> NDArray:
    """The product's entries at the given places."""
    indptr, columns = pairs
    result = np.empty(len(columns), np.float32)
    for row in range(len(indptr) - 1):
        for p in range(indptr[row], indptr[row + 1]):
            column, total = u(columns[u(p)]), 0.0
            for d in range(left.shape[1]):
                total += np.float64(left[u(row), u(d)]) * np.float64(right[column, u(d)])
            result[u(p)] = total
    return result


@kernel
def add_at(total: NDArray, places: NDArray, values: NDArray) -> None:
    """`np.add.at` for rows, where that is slow."""
    for i in range(len(places)):
        for d in range(values.shape[1]):
            total[u(places[i]), u(d)] += values[u(i), u(d)]
