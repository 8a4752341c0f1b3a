"""How much each item is wanted, and how often it is recommended."""

import pyarrow as pa

from cobuy.query.network import relationships
from cobuy.query.snapshot import Snapshot
from cobuy.report.glossary import OF_PURCHASES, OF_VIEWS, Words
from cobuy.tables import CARTS, ITEM_KIND, PURCHASES, VIEWS


def words_of(shop: Snapshot) -> Words:
    return OF_PURCHASES if PURCHASES in relationships(shop) else OF_VIEWS


def items_by_demand(shop: Snapshot, words: Words) -> pa.Table:
    """Every item, the most wanted first: id, item_id, buyers, viewers, carts, demand, listings and group_id."""
    demand = "buyers" if words is OF_PURCHASES else "viewers + carts"
    return shop.select(
        f"""select *, {demand} as demand from (
            select v.id, v.key as item_id, v.degree as buyers,
                coalesce(e.viewers, 0) as viewers, coalesce(e.carts, 0) as carts,
                coalesce(r.listings, 0) as listings, cast(g.group_id as int) as group_id
            from (select * from vertices where kind = $item) v
            left join (
                select dst, count(*) filter (where relationship = $views) as viewers,
                    count(*) filter (where relationship = $carts) as carts
                from edges where relationship in ($views, $carts) group by dst
            ) e on e.dst = v.id
            left join (select item_id, count(*) as listings from recommendations group by item_id) r
                on r.item_id = v.key
            left join item_groups g on g.item_id = v.key
        ) order by demand desc, id""",
        item=ITEM_KIND,
        views=VIEWS,
        carts=CARTS,
    )
