"""One block's part of a graph, and what the driver must know of it to number the vertices. No Spark here."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cobuy.graph import kinds
from cobuy.graph.events import GUEST, Events
from cobuy.graph.netting import LATEST, Edges, baskets, net, run_starts
from cobuy.graph.timeline import NO_TIME

SUMS = ("buyers", "users", "guest_orders", "orders", "repeat_buyers", "mentions")


@dataclass(frozen=True)
class Part:
    users: pa.Array
    edges: Edges  # `edges.user` is a place in `users`
    baskets: tuple[NDArray, NDArray]  # (basket, item)
    held_out: tuple[NDArray, ...]  # (user, item, rating, whether lists should hold it)
    tally: "Tally"


@dataclass(frozen=True)
class Tally:
    sums: NDArray  # SUMS x products
    first_sale: NDArray
    last_sale: NDArray
    users: list[int]  # per block
    baskets: list[int]
    counts: Counter[str]
    kinds: int
    end: int

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.sums + other.sums,
            np.minimum(self.first_sale, other.first_sale),
            np.maximum(self.last_sale, other.last_sale),
            self.users + other.users,
            self.baskets + other.baskets,
            self.counts + other.counts,
            self.kinds | other.kinds,
            max(self.end, other.end),
        )


def make_part(
    known: Events, later: Events, wanted: int, products: int, liked_from: float, crawler: int
) -> Part:
    """The graph of the `known` events. Users with `wanted` kinds among the `later` ones are in it too."""
    edges, future = net(known, liked_from), net(later, liked_from)
    asked = np.flatnonzero(future.kind & (wanted | kinds.DISLIKE))
    asked = asked[run_starts(future.pair[asked])]
    liked_later = future.kind[asked] != kinds.DISLIKE
    present = np.zeros(len(known.users), bool)
    present[edges.user] = present[future.user[asked]] = True
    place = (present.cumsum() - 1).astype(np.int32)
    basket, line, by_guest = baskets(known, edges)

    def per_product(items: NDArray, weights: NDArray | None = None) -> NDArray:
        return np.bincount(items, weights, products).astype(np.int64)

    bought, liked = edges.kind == kinds.PURCHASE, np.flatnonzero(edges.kind & kinds.LIKED)
    sums = [
        per_product(edges.item[bought]),
        per_product(edges.item[liked[run_starts(edges.pair[liked])]]),
        per_product(line[by_guest]),
        per_product(edges.item[bought], edges.weight[bought]),
        per_product(edges.item[bought & (edges.weight > 1)]),
        per_product(edges.item),
    ]
    sales = known.where((known.kind == kinds.PURCHASE) & (known.time != NO_TIME))
    first_sale, last_sale = np.full(products, LATEST), np.full(products, NO_TIME)
    np.minimum.at(first_sale, sales.item, sales.time)
    np.maximum.at(last_sale, sales.item, sales.time)
    counts = edges.counts + Counter(
        edges=len(edges.item),
        rated=int(np.isfinite(edges.rating).sum()),
        guest_orders=int(run_starts(basket[by_guest]).sum()),
        basket_lines=len(line),
        crawlers=int((np.bincount(edges.user[run_starts(edges.pair)]) > crawler).sum()),
        held_out_users=int(run_starts(future.user[asked[liked_later]]).sum()),
        guest_events=int((known.user == GUEST).sum()),
    )
    sizes = [int(present.sum())], [int(basket.max(initial=-1)) + 1]
    present_kinds = int(np.bitwise_or.reduce(edges.kind, initial=0))
    tally = Tally(
        np.array(sums),
        first_sale,
        last_sale,
        *sizes,
        counts,
        present_kinds,
        int(known.time.max(initial=NO_TIME)),
    )
    edges = replace(edges, user=place[edges.user])
    return Part(
        known.users.filter(present),
        edges,
        (basket, line),
        (place[future.user[asked]], future.item[asked], future.rating[asked], liked_later),
        tally,
    )
