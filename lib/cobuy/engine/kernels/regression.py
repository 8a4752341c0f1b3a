"""Many small ridge regressions: each row of a binary matrix on a few other rows."""

import numpy as np
from numpy.typing import NDArray

from cobuy.engine.kernels.instructions import bit_count, prefetch
from cobuy.engine.kernels.select import kernel, u
from cobuy.engine.kernels.sparse import Pattern


@kernel
def regress(
    chosen: Pattern, overlaps: NDArray, sample: Pattern, width: int, sizes: NDArray, ridge: NDArray
) -> NDArray:
    """A weight for each entry of `chosen`, which lists every target's regressors, with their `overlaps` with it.

    The regressors' overlaps with each other come from `sample`, some of each row's `sizes` entries. Scaling
    them by each side's own factor keeps the system positive definite.
    """
    indptr, regressors = chosen
    sampled = sample[0][1:] - sample[0][:-1]
    stretch = np.sqrt(sizes / np.maximum(sampled, 1)).astype(np.float32)
    most = 1
    for target in range(len(indptr) - 1):
        most = max(most, indptr[target + 1] - indptr[target])
    room = most * sampled.max() + 1
    once, twice = np.zeros((2, width // 64 + 1), np.uint64)
    places, shared = np.empty(width, np.int32), np.empty(room, np.int32)
    bits = np.empty((most, room // 128 + 8), np.uint64)
    gram, weights = np.empty((most, most), np.float32), np.zeros(len(regressors), np.float32)
    for target in range(len(indptr) - 1):
        own = slice(indptr[target], indptr[target + 1])
        rows = regressors[own]
        count = _shared_columns(rows, sample, once, twice, shared)
        _count_overlaps(rows, sample, once, twice, shared[:count], places, bits, gram)
        scale = stretch[rows]
        for a in range(len(rows)):
            for b in range(a):
                gram[u(a), u(b)] = gram[u(b), u(a)] = gram[u(a), u(b)] * scale[u(a)] * scale[u(b)]
            gram[a, a] = sizes[rows[a]] + ridge[rows[a]]
        weights[own] = _solve(gram, overlaps[own])
    return weights


@kernel
def _shared_columns(rows: NDArray, sample: Pattern, once: NDArray, twice: NDArray, shared: NDArray) -> int:
    """List the columns that two or more of the rows have, and set their bits in `twice`. Returns their number."""
    indptr, columns = sample
    count = 0
    for a in range(len(rows)):
        following = rows[min(a + 1, len(rows) - 1)]
        for p in range(indptr[following], indptr[following + 1], 16):
            prefetch(columns, p)
        for p in range(indptr[rows[a]], indptr[rows[a] + 1]):
            column = u(columns[u(p)])
            word, bit = column >> u(6), u(1) << (column & u(63))
            again = once[word] & bit
            shared[u(count)] = column
            count += again & ~twice[word] != 0
            once[word] |= bit
            twice[word] |= again
    return count


@kernel
def _count_overlaps(
    rows: NDArray,
    sample: Pattern,
    once: NDArray,
    twice: NDArray,
    shared: NDArray,
    places: NDArray,
    bits: NDArray,
    gram: NDArray,
) -> None:
    """Fill gram's strict lower triangle, by each row's bit set over the shared columns. Clears the marks."""
    indptr, columns = sample
    words = (len(shared) + 63) >> 6
    for place in range(len(shared)):
        places[u(shared[u(place)])] = place
    for a in range(len(rows)):
        bits[a, :words] = 0
        for p in range(indptr[rows[a]], indptr[rows[a] + 1]):
            column = u(columns[u(p)])
            once[column >> u(6)] = 0
            is_shared = twice[column >> u(6)] >> (column & u(63)) & u(1)
            place = u(places[column * is_shared]) * is_shared
            bits[u(a), place >> u(6)] |= is_shared << (place & u(63))
    for column in shared:
        twice[u(column) >> u(6)] = 0
    for a in range(1, len(rows)):
        for b in range(a):
            total = u(0)
            for word in range(words):
                total += bit_count(bits[u(a), u(word)] & bits[u(b), u(word)])
            gram[u(a), u(b)] = np.int64(total)


@kernel
def _solve(gram: NDArray, target: NDArray) -> NDArray:
    """gram x = target, to 1%, by conjugate gradients with a diagonal preconditioner."""
    size = len(target)
    solution, residual, product = np.zeros(size, np.float32), target.copy(), np.empty(size, np.float32)
    inverse = np.float32(1) / np.diag(gram)[:size]
    direction = residual * inverse
    error = (residual * direction).sum()
    enough = error * np.float32(1e-4)
    for _ in range(20):
        if error <= enough:
            break
        product[:] = 0
        for a in range(size):  # a sum of rows vectorizes without fastmath, where dot products would not
            weight = direction[u(a)]
            for b in range(size):
                product[u(b)] += weight * gram[u(a), u(b)]
        step, previous = error / (direction * product).sum(), error
        solution += step * direction
        residual -= step * product
        error = (residual * residual * inverse).sum()
        direction = residual * inverse + error / previous * direction
    return solution
