"""Parts of the graph that are small enough to draw or to export."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.panel import Measure, Panel
from cobuy.query.snapshot import Snapshot
from cobuy.tables import CARTS, ITEM_KIND, PURCHASES, USER_KIND, VIEWS

Side = Literal["items", "users"]

_SOURCES = {
    "items": "items i on i.item_id = v.key left join item_groups g on g.item_id = v.key",
    "users": "(select null as title) i on true left join customer_segments g on g.user_id = v.key",
}


@dataclass(frozen=True)
class Network:
    nodes: pa.Table  # id, kind, key, title, degree, group_id and group_label, in order of id
    edges: pa.Table  # src, dst and weight, with each pair once


def relationships(shop: Snapshot) -> tuple[str, ...]:
    """Purchases, or in a log without them any interest."""
    has_buyers = shop.first("select 1 from vertices where id = 0 and degree > 0")
    return (PURCHASES,) if has_buyers else (CARTS, VIEWS)


def nodes(shop: Snapshot, side: Side, ids: list[int]) -> pa.Table:
    return shop.select(
        f"""select v.id, v.kind, v.key, cast(i.title as varchar) as title, v.degree,
            cast(g.group_id as int) as group_id, g.label as group_label
        from (select * from vertices where id in ($ids)) v left join {_SOURCES[side]} order by v.id""",
        ids=ids,
    )


def busiest(shop: Snapshot, side: Side, limit: int, group: int | None = None) -> list[int]:
    """The items with the most buyers, or the users with the most items. Crawlers are left out."""
    own, kind = ("dst", ITEM_KIND) if side == "items" else ("src", USER_KIND)
    table, key = ("item_groups", "item_id") if side == "items" else ("customer_segments", "user_id")
    within = "" if group is None else f"and key in (select {key} from {table} where group_id = $group)"
    rows = shop.select(
        f"""select id from vertices join (
            select {own}, count(*) as links from edges where relationship in ($kinds) group by {own}
        ) on {own} = id
        where kind = $kind and (kind = $item or degree <= $crawler) {within}
        order by links desc, id limit $limit""",
        kinds=relationships(shop),
        kind=kind,
        item=ITEM_KIND,
        crawler=shop.setting("graph.max_items_per_user"),
        group=group,
        limit=limit,
    )
    return list(rows["id"].to_pylist())


def bipartite(shop: Snapshot, users: list[int], items: list[int]) -> Network:
    """The edges between some users and some items. A purchase weighs its number of orders."""
    edges = shop.select(
        """select src, dst, sum(weight) as weight, max(last_at) as last_at from edges
        where src in ($users) and dst in ($items) and relationship in ($kinds)
        group by src, dst order by src, dst""",
        users=users,
        items=items,
        kinds=relationships(shop),
    )
    return Network(pa.concat_tables([nodes(shop, "items", items), nodes(shop, "users", users)]), edges)


def neighbors(shop: Snapshot, side: Side, ids: list[int], k: int, least: int = 1, stride: int = 1) -> Network:
    """Each vertex joined to the k most similar among the others, by the run's measure.

    An edge weighs the buyers or items that its ends share: at least `least`, among every `stride`-th of them.
    """
    own, other = ("dst", "src") if side == "items" else ("src", "dst")
    links = shop.select(
        f"""select distinct {own} as own, {other} as other from edges
        where {own} in ($ids) and relationship in ($kinds) and {other} % $stride = 0
            and src not in (select id from vertices where kind = $user and degree > $crawler)""",
        ids=ids,
        kinds=relationships(shop),
        stride=stride,
        user=USER_KIND,
        crawler=shop.setting("graph.max_items_per_user"),
    )
    chosen = np.sort(ids)
    inner, columns = np.unique(links["other"].to_numpy(), return_inverse=True)
    entries = np.ones(len(columns)), (np.searchsorted(chosen, links["own"].to_numpy()), columns)
    rows = csr.typed(csr_array(entries, shape=(len(chosen), len(inner))))
    measure = Measure(shop.setting("similarity.measure"), shop.setting("similarity.shrink"))
    itself = csr.diagonal(range(len(chosen)), len(chosen))
    best, shared = Panel.whole(rows.T.tocsr(), measure).top_k(rows, itself, measure=measure, k=k, least=least)
    ends = np.sort([chosen[csr.row_numbers(best)], chosen[best.indices]], axis=0)
    pairs, once = np.unique(ends, axis=1, return_index=True)
    edges = {
        "src": pairs[0],
        "dst": pairs[1],
        "weight": shared[once].astype(float),
        "similarity": best.data[once].astype(float),
    }
    return Network(nodes(shop, side, ids), pa.table(edges))
