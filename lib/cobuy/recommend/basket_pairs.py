"""Items that share baskets. One pass counts a pair's baskets and its different customers, which no sum can."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.kernels.select import kernel, key_index, key_score, pack_key, sort_best, u
from cobuy.engine.kernels.sparse import Csr
from cobuy.engine.matrix import Matrix
from cobuy.engine.panel import Measure, Panel, Ranked, merge_ranked
from cobuy.engine.product import Product, block_join
from cobuy.graph.baskets import GUEST
from cobuy.spark.share import Shared

# A pair's tallies. The first two are ranked by, and _LAST is the last customer who was counted.
_BASKETS, _VOTES, _CUSTOMERS, _LAST = range(4)


def basket_pairs(
    baskets: Matrix,
    per_item: NDArray,
    measure: Measure,
    k: int,
    multipliers: NDArray,
    least: int,
    asked: NDArray | None,
) -> Blocks[list[Ranked]]:
    """Each item's k best neighbors by shared baskets, and its k best by votes, each with (baskets, customers).

    A customer has one vote for a pair, and less if its basket is longer than the mean: a wholesaler's order of 500
    lines says little of any two of them. A pair needs `least` baskets and, unless that is 1, two customers.
    `per_item` is each item's number of baskets. If `asked` marks some items, the others get no neighbors.
    """
    mean_length = baskets.entries / baskets.rows.size
    with_pairs = baskets.blocks.map(lambda block: csr.typed(block[csr.lengths(block) > 1]))
    paired = Matrix.of_blocks(with_pairs, baskets.columns)

    def votes(block: csr_array) -> csr_array:
        return csr.with_values(block, np.minimum(1, mean_length / csr.per_entry(block, csr.lengths(block))))

    def merge(parts: list[list[Ranked]]) -> list[Ranked]:
        return [merge_ranked(list(panels), k) for panels in zip(*parts, strict=True)]

    norms = np.sqrt(per_item) if measure.name == "cosine" else per_item.astype(np.float64)
    shared = baskets.rows.engine.broadcast((norms, multipliers))
    cell = partial(_rank, measure=measure, k=k, shared=shared, least=least)
    return block_join(
        Product(paired.in_columns(asked).T, paired.map(votes), measure),
        [Matrix.identity(baskets.columns)],
        cell,
        merge,
    )


def _rank(
    panel: Panel,
    tagged: csr_array,
    itself: csr_array,
    *,
    measure: Measure,
    k: int,
    shared: Shared[tuple[NDArray, NDArray]],
    least: int,
) -> list[Ranked]:
    norms, multipliers = shared.value
    start, stop = panel.columns.start, panel.columns.stop
    (indptr, baskets, _), by_basket, _ = panel.operands(tagged, measure)
    divisors = measure.divisors(csr.with_values(itself, norms[itself.indices]))
    scoring = divisors, norms[start:stop], multipliers[start:stop], itself.indices - start
    found = _top_k((indptr, baskets, tagged.data), by_basket, *scoring, least, min(k, stop - start))
    return [
        (
            csr.make(starts, items[: starts[-1]] + start, scores[: starts[-1]], panel.width),
            counts[: starts[-1]],
        )
        for starts, items, scores, counts in zip(*found, strict=True)
    ]


@kernel
def _top_k(
    by_item: Csr,
    by_basket: Csr,
    divisors: NDArray,
    norms: NDArray,
    multipliers: NDArray,
    own_columns: NDArray,
    least: int,
    k: int,
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """CSR's arrays and the counts, each with a first axis for the two rankings."""
    rows, width = len(by_item[0]) - 1, len(multipliers)
    indptr, counts = np.zeros((2, rows + 1), np.int32), np.empty((2, rows * k, 2), np.int32)
    items, scores = np.empty((2, rows * k), np.int32), np.empty((2, rows * k), np.float32)
    tallies, touched = np.zeros((width, 4)), np.empty(width + 1, np.int32)
    keys, ranked = np.empty((2, width), np.int64), np.empty(k, np.int64)
    for row in range(rows):
        span, count = _tally(by_item, by_basket, row, tallies, touched), 0
        for item in touched[:span]:
            j = u(item)
            is_shared = tallies[j, _BASKETS] >= least and tallies[j, _CUSTOMERS] >= min(2, least)
            if is_shared and multipliers[j] > 0 and item != own_columns[row]:
                divisor = (
                    divisors[row, 0] + divisors[row, 1] * norms[j] + divisors[row, 2] * tallies[j, _BASKETS]
                )
                for by in (_BASKETS, _VOTES):
                    keys[by, count] = pack_key(tallies[j, by] * multipliers[j] / divisor, item)
                count += 1
        for by in (_BASKETS, _VOTES):
            at = indptr[by, row]
            for key in ranked[: sort_best(keys[by], count, k, ranked)]:
                item = key_index(key)
                items[by, at], scores[by, at] = item, key_score(key)
                counts[by, at, 0], counts[by, at, 1] = tallies[item, _BASKETS], tallies[item, _CUSTOMERS]
                at += 1
            indptr[by, row + 1] = at
        for item in touched[:span]:
            tallies[u(item)] = 0
    return indptr, items, scores, counts


@kernel
def _tally(by_item: Csr, by_basket: Csr, row: int, tallies: NDArray, touched: NDArray) -> int:
    """Go through one item's baskets, which come customer by customer. Returns how many items they hold."""
    indptr, items, votes = by_basket
    span, customer, tag = 0, 0, np.float32(0)
    for p in range(by_item[0][row], by_item[0][row + 1]):
        customer += by_item[2][u(p)] != tag or tag == GUEST
        basket, tag = by_item[1][u(p)], by_item[2][u(p)]
        for q in range(indptr[u(basket)], indptr[u(basket + 1)]):
            j = u(items[u(q)])
            is_new = tallies[j, _LAST] != customer
            touched[u(span)] = j
            span += tallies[j, _BASKETS] == 0
            tallies[j, _BASKETS] += 1
            tallies[j, _VOTES] += is_new * (
                votes[u(q)] if len(votes) else 1
            )  # a panel leaves out values of 1
            tallies[j, _CUSTOMERS] += is_new
            tallies[j, _LAST] = customer
    return span
