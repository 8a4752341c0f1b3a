"""Events become edges: one per user, item and kind, with returns netted and low ratings set apart."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cobuy.graph import kinds
from cobuy.graph.events import GUEST, NO_BASKET, Events
from cobuy.graph.timeline import NO_TIME

LATEST = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Edges:
    """In order of user, item and kind."""

    counts: Counter[str]
    user: NDArray
    item: NDArray
    kind: NDArray
    weight: NDArray  # orders for a purchase, and else events
    first: NDArray
    last: NDArray
    rating: NDArray

    @property
    def pair(self) -> NDArray:
        return self.user.astype(np.int64) << 31 | self.item


def run_starts(keys: NDArray) -> NDArray:
    """True where a run of equal keys begins."""
    return np.concatenate([np.ones(min(1, len(keys)), bool), keys[1:] != keys[:-1]])


def distinct(keys: NDArray) -> NDArray:
    keys = np.sort(keys)
    return keys[run_starts(keys)]


def net(events: Events, liked_from: float) -> Edges:
    events = events.where(events.user != GUEST)
    keys = events.pair << 6 | events.kind
    order = np.argsort(keys)
    keys = keys[order]
    begins = run_starts(keys)
    starts, group = np.flatnonzero(begins), begins.cumsum() - 1
    time, heads = events.time[order], order[starts]
    kind = events.kind[heads]

    weight = np.bincount(group).astype(np.float64)
    repeated = np.flatnonzero((weight > 1)[group] & (kind == kinds.PURCHASE)[group])
    orders = _count_orders(group[repeated], events.basket[order[repeated]], time[repeated], len(starts))
    weight = np.where(orders > 0, orders, weight)
    first = np.minimum.reduceat(np.where(time == NO_TIME, LATEST, time), starts)
    first, last = np.where(first == LATEST, NO_TIME, first), np.maximum.reduceat(time, starts)
    rating = _latest_ratings(group, time, events.rating[order], len(starts))

    pair = run_starts(keys[starts] >> 6).cumsum() - 1
    bought, returned = kind == kinds.PURCHASE, kind == kinds.RETURN
    has_purchase, has_return = (np.bincount(pair, which)[pair] > 0 for which in (bought, returned))
    quantity = np.add.reduceat(events.quantity[order], starts) * (bought | returned)
    # Weights such as 0.1 + 0.2 - 0.3 do not cancel exactly.
    stands = ~has_return | (np.bincount(pair, quantity)[pair] > 1e-9)
    keep = np.where(bought, stands, ~returned | ~stands)
    kind = np.where((kind & kinds.LIKED > 0) & (rating < liked_from), kinds.DISLIKE, kind).astype(np.uint8)
    counts = {
        "partly_returned": returned & stands,
        "fully_returned": returned & ~stands & has_purchase,
        "returns_without_purchase": returned & ~has_purchase,
        "disliked": keep & (kind == kinds.DISLIKE),
    }
    columns = (events.user[heads], events.item[heads], kind, weight, first, last, rating)
    totals = Counter({name: int(which.sum()) for name, which in counts.items()})
    return Edges(totals, *(column[keep] for column in columns))


def _count_orders(group: NDArray, basket: NDArray, time: NDArray, groups: int) -> NDArray:
    """Lines of one basket are one order, and so are lines without a basket that share a time."""
    moment = np.where(basket == NO_BASKET, time, 0)
    order = np.lexsort((moment, basket, group))
    new = run_starts(group[order]) | run_starts(basket[order]) | run_starts(moment[order])
    return np.bincount(group[order][new], minlength=groups)


def _latest_ratings(group: NDArray, time: NDArray, rating: NDArray, groups: int) -> NDArray:
    rated = np.flatnonzero(~np.isnan(rating))
    rated = rated[np.lexsort((rating[rated], time[rated], group[rated]))][::-1]
    latest = rated[run_starts(group[rated])]
    result = np.full(groups, np.nan, np.float32)
    result[group[latest]] = rating[latest]
    return result


def baskets(events: Events, edges: Edges) -> tuple[NDArray, NDArray, NDArray]:
    """The distinct (basket, item) lines of purchases that stand, and whether each is a guest's."""
    lines = events.where((events.kind == kinds.PURCHASE) & (events.basket != NO_BASKET))
    if edges.counts["fully_returned"] or edges.counts["disliked"]:
        lines = lines.where(~np.isin(lines.pair, edges.pair[edges.kind & kinds.REJECTED > 0]))
    # Two customers' baskets are never one, even where a shop numbers each customer's orders from 1.
    owners, basket = np.unique(lines.user.astype(np.int64) << 31 | lines.basket, return_inverse=True)
    keys = distinct(basket << 31 | lines.item)
    return keys >> 31, keys & (2**31 - 1), owners[keys >> 31] < 0
