"""Many small ridge regressions: each row of a binary matrix on a few other rows."""

import numpy as np
from numpy.typing import NDArray

from cobuy.engine.kernels.select import kernel, u
from cobuy.engine.kernels.sparse import Pattern

_UNMET = -1


@kernel
def _popcount(word: np.uint64) -> np.uint64:
    """LLVM knows this pattern, and makes it one instruction."""
    word -= (word >> u(1)) & u(0x5555555555555555)
    word = (word & u(0x3333333333333333)) + ((word >> u(2)) & u(0x3333333333333333))
    return ((word + (word >> u(4))) & u(0x0F0F0F0F0F0F0F0F)) * u(0x0101010101010101) >> u(56)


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
    state = np.full(width, _UNMET, np.int32)
    bits = np.empty((most * sampled.max() // 128 + 1, most), np.uint64)
    gram, weights = np.empty((most, most), np.float32), np.zeros(len(regressors), np.float32)
    for target in range(len(indptr) - 1):
        own = slice(indptr[target], indptr[target + 1])
        rows = regressors[own]
        _count_overlaps(rows, sample, state, bits, gram)
        scale = stretch[rows]
        for a in range(len(rows)):
            for b in range(a):
                gram[u(a), u(b)] = gram[u(b), u(a)] = gram[u(a), u(b)] * scale[u(a)] * scale[u(b)]
            gram[a, a] = sizes[rows[a]] + ridge[rows[a]]
        weights[own] = _solve(gram, overlaps[own])
    return weights


@kernel
def _count_overlaps(rows: NDArray, sample: Pattern, state: NDArray, bits: NDArray, gram: NDArray) -> None:
    """Fill gram's strict lower triangle, by bit sets of the columns that two or more of the rows have.

    `state` holds a column's bit, or -2 - a while only rows[a] has it. It is left all _UNMET.
    """
    indptr, columns = sample
    taken = 0
    for a in range(len(rows)):
        for p in range(indptr[rows[a]], indptr[rows[a] + 1]):
            column = u(columns[u(p)])
            bit = state[column]
            if bit == _UNMET:
                state[column] = -2 - a
                continue
            if bit < 0:
                if taken & 63 == 0:
                    bits[taken >> 6] = 0
                bits[u(taken >> 6), u(-2 - bit)] |= u(1) << u(taken & 63)
                bit = state[column] = taken
                taken += 1
            bits[u(bit >> 6), u(a)] |= u(1) << u(bit & 63)
    for row in rows:
        for p in range(indptr[row], indptr[row + 1]):
            state[u(columns[u(p)])] = _UNMET
    gram[: len(rows)] = 0
    for word in range((taken + 63) >> 6):
        for a in range(1, len(rows)):
            mine = bits[u(word), u(a)]
            for b in range(a if mine else 0):
                gram[u(a), u(b)] += np.float32(np.int32(_popcount(mine & bits[u(word), u(b)])))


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
