"""Rows of a sparse product A x B, accumulated one at a time, so that its entries never all exist.

A matrix is CSR's (indptr, indices, values). Sums are taken in float64, in the order of A's row.
"""

import numpy as np
from numpy.typing import NDArray

from cobuy.engine.kernels.instructions import prefetch
from cobuy.engine.kernels.select import keep_best, kernel, key_index, key_score, pack_key, sort_best, u

Csr = tuple[NDArray, NDArray, NDArray]
Pattern = tuple[NDArray, NDArray]

# How an entry of A and one of B make a term. With LEFT, B holds only ones, and its values are not read.
# With AFTER and NEAR, entries are places in a sequence, and a term is 1 / (the gap between them).
# With NEAR, two entries of one place make a term of its fraction.
LEFT, TIMES, MINIMUM, AFTER, NEAR = range(5)
WIDEST_GAP = 20

# An untouched sum is -0.0, which no sum of terms can be: a sum that cancels out is +0.0.
_UNTOUCHED = -0.0
_UNTOUCHED_BITS = np.iinfo(np.int64).min
_CHUNK = 256
_AHEAD, _FETCHED = 3, 256  # rows of B, and entries of each
_SEARCH_COST = 10  # in entries read


@kernel
def _term(combine: int, a: float, values: NDArray, at: int) -> float:
    if combine == LEFT:
        return a
    b = np.float64(values[u(at)])
    if combine == TIMES:
        return a * b + 0.0
    if combine == MINIMUM:
        return min(a, b)
    gap = np.floor(b) - np.floor(a)
    if combine == NEAR:
        if gap == 0:
            return a - np.floor(a)
        gap = abs(gap)
    return 1 / gap if 0 < gap <= WIDEST_GAP else 0.0


@kernel
def _look_ahead(inners: NDArray, p: int, right: Csr) -> None:
    """B's rows are read in no order, so waiting for memory would take longer than the sums."""
    if p + 2 * _AHEAD < len(inners):
        prefetch(right[0], inners[u(p + 2 * _AHEAD)])
        inner = inners[u(p + _AHEAD)]
        for q in range(right[0][u(inner)], min(right[0][u(inner + 1)], right[0][u(inner)] + _FETCHED), 16):
            prefetch(right[1], q)
            prefetch(right[2], q)


@kernel
def _add_row(left: Csr, right: Csr, combine: int, row: int, sums: NDArray) -> None:
    indptr, columns, values = right
    for p in range(left[0][row], left[0][row + 1]):
        _look_ahead(left[1], p, right)
        inner, a = left[1][u(p)], np.float64(left[2][u(p)]) + 0.0
        for q in range(indptr[u(inner)], indptr[u(inner + 1)]):
            sums[u(columns[u(q)])] += _term(combine, a, values, q)


@kernel
def _add_light_row(left: Csr, right: Csr, combine: int, row: int, sums: NDArray, touched: NDArray) -> int:
    indptr, columns, values = right
    count = 0
    for p in range(left[0][row], left[0][row + 1]):
        _look_ahead(left[1], p, right)
        inner, a = left[1][u(p)], np.float64(left[2][u(p)]) + 0.0
        for q in range(indptr[u(inner)], indptr[u(inner + 1)]):
            column = columns[u(q)]
            before = sums[u(column)]
            touched[u(count)] = column
            count += np.float64(before).view(np.int64) == _UNTOUCHED_BITS
            sums[u(column)] = before + _term(combine, a, values, q)
    return count


@kernel
def _add_tails(
    left: Csr, right: Csr, limits: NDArray, row: int, sums: NDArray, touched: NDArray, found: NDArray
) -> None:
    for p in range(left[0][row], left[0][row + 1]):
        inner, a = left[1][u(p)], np.float64(left[2][u(p)])
        _search(right[1], right[0][inner], right[0][inner + 1], touched, found)
        for i in range(len(touched)):
            q = u(found[u(i)])
            if right[1][q] == touched[u(i)] and right[2][q] <= limits[inner]:
                sums[u(touched[u(i)])] += a * np.float64(right[2][q])


@kernel
def _score(total: float, norm: float, multiplier: float, divisor: tuple, least: float) -> np.float32:
    constant, per_norm, per_total = divisor
    score = total * multiplier / (constant + per_norm * norm + per_total * total)
    return np.float32(score if total >= least else 0.0)


@kernel
def top_k(
    left: Csr,
    right: Csr,
    combine: int,
    divisors: NDArray,
    norms: NDArray,
    least: float,
    excluded: Pattern,
    multipliers: NDArray,
    k: int,
    looked_up: Csr,
    limits: NDArray,
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Each row's k best positive scores, best first, as CSR arrays, and then the sums behind them.

    A sum s of at least `least`, in column j of a row whose divisor is (a, b, c), scores
    s * multipliers[j] / (a + b * norms[j] + c * s). The entries of `looked_up` add only to the columns
    that A's touch, and only the values of B up to their row's limit.
    """
    rows, width = len(left[0]) - 1, len(multipliers)
    k = min(k, width)
    indptr = np.zeros(rows + 1, np.int32)
    best_columns = np.empty(rows * k, np.int32)
    best_scores, best_sums = np.empty(rows * k, np.float32), np.empty(rows * k, np.float32)
    sums, touched = np.full(width, _UNTOUCHED), np.empty(width + 1, np.int32)
    room = 2 * k + 32
    keys, ranked = np.empty(room + _CHUNK, np.int64), np.empty(k, np.int64)
    is_boosted = (multipliers != 1).any()
    scores, places = np.empty(_CHUNK, np.float32), np.empty(width, np.int32)

    for row in range(rows):
        work = 0
        for p in range(left[0][row], left[0][row + 1]):
            work += right[0][u(left[1][u(p)] + 1)] - right[0][u(left[1][u(p)])]
        heavy = 2 * work > width and looked_up[0][row] == looked_up[0][row + 1]
        if heavy:
            _add_row(left, right, combine, row, sums)
        span = width if heavy else _add_light_row(left, right, combine, row, sums, touched)
        _add_tails(looked_up, right, limits, row, sums, touched[:span], places)
        for p in range(excluded[0][row], excluded[0][row + 1]):
            sums[u(excluded[1][u(p)])] = _UNTOUCHED

        divisor = (divisors[row, 0], divisors[row, 1], divisors[row, 2])
        count, floor = 0, pack_key(0.0, 0)
        for start in range(0, span, _CHUNK):
            size = min(_CHUNK, span - start)
            if heavy:
                # Columns ascend, so a tie with the floor loses, and most chunks can be passed over.
                bar, above = key_score(floor), 0
                for i in range(size):
                    j = u(start + i)
                    score = _score(sums[j], norms[j], multipliers[j], divisor, least)
                    scores[u(i)] = score
                    above += score > bar
                for i in range(size if above else 0):
                    keys[u(count)] = pack_key(scores[u(i)], start + i)
                    count += scores[u(i)] > bar
            else:
                for i in range(start, start + size):
                    j = u(touched[u(i)])
                    # A scattered read costs more than the rest, so those that tell nothing are skipped.
                    norm, multiplier = norms[j] if divisor[1] else 0.0, multipliers[j] if is_boosted else 1.0
                    key = pack_key(_score(sums[j], norm, multiplier, divisor, least), touched[u(i)])
                    keys[u(count)] = key
                    count += key > floor
            if count > room:
                floor, count = keep_best(keys, count, k), k

        found = sort_best(keys, count, k, ranked)
        for i in range(found):
            at, column = u(indptr[row] + i), key_index(ranked[i])
            best_columns[at], best_scores[at], best_sums[at] = column, key_score(ranked[i]), sums[u(column)]
        indptr[row + 1] = indptr[row] + found
        if heavy:
            sums[:] = _UNTOUCHED
        else:
            for i in range(span):
                sums[u(touched[u(i)])] = _UNTOUCHED

    end = indptr[rows]
    return indptr, best_columns[:end], best_scores[:end], best_sums[:end]


@kernel
def sums_at(left: Csr, right: Csr, combine: int, width: int, pairs: Pattern) -> NDArray:
    """The product's entries at the given places."""
    indptr, columns = pairs
    result = np.zeros(len(columns), np.float32)
    sums = np.zeros(width)
    for row in range(len(indptr) - 1):
        if indptr[row] == indptr[row + 1]:
            continue
        # Only the wanted sums are cleared. What piles up in the others is never read.
        for p in range(indptr[row], indptr[row + 1]):
            sums[u(columns[u(p)])] = 0.0
        _add_row(left, right, combine, row, sums)
        for p in range(indptr[row], indptr[row + 1]):
            result[u(p)] = sums[u(columns[u(p)])]
    return result


@kernel
def largest_terms(
    left: Csr, right: Csr, combine: int, width: int, ascends: bool, pairs: Pattern
) -> tuple[NDArray, NDArray]:
    """The largest positive term of each given entry, and its inner index (the lowest of equals, or -1).

    Where B's rows ascend by column, a long one is searched rather than read.
    """
    indptr, columns = pairs
    terms, inners = np.zeros(len(columns), np.float32), np.full(len(columns), -1, np.int32)
    place, found = np.full(width, -1, np.int32), np.empty(width, np.int32)
    for row in range(len(indptr) - 1):
        first, wanted = indptr[row], columns[indptr[row] : indptr[row + 1]]
        for i in range(len(wanted)):
            place[u(wanted[u(i)])] = first + i
        for p in range(left[0][row], left[0][row + 1] if len(wanted) else 0):
            _look_ahead(left[1], p, right)
            inner, a = left[1][u(p)], np.float64(left[2][u(p)])
            start, stop = right[0][u(inner)], right[0][u(inner + 1)]
            is_searched = ascends and stop - start > _SEARCH_COST * len(wanted)
            if is_searched:
                _search(right[1], start, stop, wanted, found)
            for i in range(len(wanted) if is_searched else stop - start):
                q = found[u(i)] if is_searched else start + i
                at = place[u(right[1][u(q)])]
                if at >= first:  # places of earlier rows are lower
                    term = np.float32(_term(combine, a, right[2], q))
                    if term > terms[u(at)] or (term == terms[u(at)] and inner < inners[u(at)]):
                        terms[u(at)], inners[u(at)] = term, inner
    return terms, inners


@kernel
def _search(values: NDArray, start: int, stop: int, wanted: NDArray, found: NDArray) -> None:
    """Where in values[start:stop] each wanted one is, or else a neighbor. In step, the searches' reads overlap."""
    found[: len(wanted)], size = start, stop - start
    while size > 1:
        half = size >> 1
        for i in range(len(wanted)):
            found[u(i)] += half * (values[u(found[u(i)] + half)] <= wanted[u(i)])
        size -= half


@kernel
def dots_at(left: Csr, columns: Csr, inner: int, pairs: Pattern) -> NDArray:
    """Like `sums_at`, with B given by its columns. Its cost does not depend on how long B's rows are."""
    indptr, wanted = pairs
    result, spread = np.zeros(len(wanted), np.float32), np.zeros(inner)
    for row in range(len(indptr) - 1):
        for p in range(left[0][row], left[0][row + 1]):
            spread[u(left[1][u(p)])] = left[2][u(p)]
        for p in range(indptr[row], indptr[row + 1]):
            total, column = 0.0, wanted[u(p)]
            for q in range(columns[0][u(column)], columns[0][u(column + 1)]):
                total += spread[u(columns[1][u(q)])] * columns[2][u(q)]
            result[u(p)] = total
        for p in range(left[0][row], left[0][row + 1]):
            spread[u(left[1][u(p)])] = 0.0
    return result
