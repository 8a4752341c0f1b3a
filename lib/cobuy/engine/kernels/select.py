"""The k best of many scores, with ties going to the lower index.

A score and its index are packed into one integer key, so that choosing is comparing integers, and the
loops need no branch that the processor could mispredict.
"""

import numpy as np
from numpy.typing import NDArray

from cobuy.engine.kernels.instructions import lowest_bit
from cobuy.engine.kernels.jit import compiled

# NumPy's error model spares a check before each division, which would keep loops from being vectorized.
kernel = compiled(error_model="numpy")
u = np.uint64  # an unsigned index spares the check for a negative one

LOWEST_KEY = np.iinfo(np.int64).min
_INDEX_BITS = 0xFFFFFFFF


@kernel
def pack_key(score: float, index: int) -> np.int64:
    bits = np.int64(np.float32(score).view(np.int32))
    ordered = bits ^ ((bits >> 31) & 0x7FFFFFFF)  # negative floats sort backward
    return (ordered << 32) | (_INDEX_BITS - np.int64(index))


@kernel
def key_index(key: int) -> int:
    return _INDEX_BITS - (key & _INDEX_BITS)


@kernel
def key_score(key: int) -> np.float32:
    ordered = key >> 32
    return np.int32(ordered ^ ((ordered >> 31) & 0x7FFFFFFF)).view(np.float32)


@kernel
def keep_best(keys: NDArray, count: int, k: int) -> int:
    """Move the k largest of keys[:count], which are distinct, to the front. Returns the least of them."""
    low, high = 0, count
    while high - low > 1:
        last = high - 1
        middle = (low + last) >> 1
        a, b, c = keys[u(low)], keys[u(middle)], keys[u(last)]
        pivot = max(min(a, b), min(max(a, b), c))
        keys[u(low if pivot == a else middle if pivot == b else last)] = c
        split = low
        for i in range(low, last):
            key = keys[u(i)]
            keys[u(i)] = keys[u(split)]
            keys[u(split)] = key
            split += key > pivot
        keys[u(last)] = keys[u(split)]
        keys[u(split)] = pivot
        if split == k - 1:
            break
        low, high = (split + 1, high) if split < k else (low, split)
    return keys[u(k - 1)]


@kernel
def sort_best(keys: NDArray, count: int, k: int, ranked: NDArray) -> int:
    """Write the k largest of keys[:count] to `ranked`, largest first. Returns how many there are."""
    if count > k:
        keep_best(keys, count, k)
        count = k
    # Counting the larger keys is quadratic, but vectorizes, and beats a sort at the lengths of lists.
    for i in range(count):
        key, rank = keys[u(i)], 0
        for j in range(count):
            rank += keys[u(j)] > key
        ranked[u(rank)] = key
    return count


@kernel
def best_in_rows(indptr: NDArray, scores: NDArray, k: int) -> tuple[NDArray, NDArray]:
    """The positions of each row's k highest scores, best first, and where each row of them starts."""
    rows = len(indptr) - 1
    starts = np.zeros(rows + 1, np.int32)
    positions = np.empty(min(rows * k, len(scores)), np.int64)
    longest = 0
    for row in range(rows):
        longest = max(longest, indptr[row + 1] - indptr[row])
    keys, ranked = np.empty(longest, np.int64), np.empty(k, np.int64)
    for row in range(rows):
        first, count = indptr[row], indptr[row + 1] - indptr[row]
        for i in range(count):
            keys[u(i)] = pack_key(scores[u(first + i)], i)
        found = sort_best(keys, count, k, ranked)
        for i in range(found):
            positions[starts[row] + i] = first + key_index(ranked[i])
        starts[row + 1] = starts[row] + found
    return starts, positions[: starts[rows]]


@kernel
def find(indptr: NDArray, indices: NDArray, rows: NDArray, columns: NDArray) -> NDArray:
    """The position of each (row, column) in a CSR pattern whose rows ascend, or -1."""
    positions = np.full(len(rows), -1, np.int32)
    for i in range(len(rows)):
        at, stop = indptr[rows[i]], indptr[rows[i] + 1]
        size = stop - at
        while size > 1:
            half = size >> 1
            at += half * (indices[u(at + half)] <= columns[i])
            size -= half
        if size and indices[u(at)] == columns[i]:
            positions[i] = at
    return positions


@kernel
def union(starts: NDArray, columns: NDArray, width: int) -> tuple[NDArray, NDArray]:
    """Each row's distinct columns, ascending. `starts` has the indptr of several patterns that share `columns`."""
    rows = starts.shape[1] - 1
    indptr, indices = np.zeros(rows + 1, np.int32), np.empty(len(columns), np.int32)
    # A bit per column, and a bit per word of those that is in use. Reading them back in order is the sort.
    bits, used = np.zeros(width // 64 + 1, np.uint64), np.zeros(width // 4096 + 1, np.uint64)
    end = 0
    for row in range(rows):
        count = 0
        for pattern in range(len(starts)):
            count += starts[pattern, row + 1] - starts[pattern, row]
            for p in range(starts[pattern, row], starts[pattern, row + 1]):
                column = u(columns[u(p)])
                bits[column >> u(6)] |= u(1) << (column & u(63))
                used[column >> u(12)] |= u(1) << (column >> u(6) & u(63))
        for group in range(len(used) if count else 0):
            while used[u(group)]:
                word = u(group) << u(6) | lowest_bit(used[u(group)])
                used[u(group)] &= used[u(group)] - u(1)
                while bits[word]:
                    indices[u(end)] = word << u(6) | lowest_bit(bits[word])
                    bits[word] &= bits[word] - u(1)
                    end += 1
        indptr[row + 1] = end
    return indptr, indices[:end].copy()
