"""Best sellers, best buyers and recurrent buys, counted from `events`.

A purchase is one item in one order. An order is a user's basket or, without a basket id, what the user
bought at one time. A return does not cancel a purchase here: its units stand beside it. Crawlers are left out.
A period includes `since`, and ends before `until`.
"""

from datetime import datetime

import pyarrow as pa

from cobuy.errors import CobuyError
from cobuy.query.answer import Answer
from cobuy.query.snapshot import Out, Snapshot
from cobuy.tables import ITEM, PURCHASE, RETURN, USER, USER_KIND

_CONTENDERS = 2  # for each place

# Purchases and returns, by product and person.
_TRADES = """
    select coalesce(u.user_id, e.user_id) as user_id, coalesce(a.product_id, e.item_id) as item_id, basket_id,
        timestamp, event = $purchase as is_sale, abs(coalesce(quantity, 1)) as units
    from events e left join item_aliases a on a.item_id = e.item_id left join user_aliases u on u.alias = e.user_id
    where event in ($purchase, $return) and (a.item_id is null or a.product_id is not null)"""

# For each line of an order that was refunded as a whole, a return of what no other return took back.
# A join holds its left side in memory and cannot spill it, so the events stand on the right.
_REFUNDED = """
    select o.user_id, o.item_id, o.basket_id, min(r.timestamp) as timestamp, false as is_sale, max(o.units) as units
    from (
        select user_id, item_id, basket_id, sum(case when is_sale then units else -units end) as units,
            min(coalesce(user_id, '')) over whole_order = max(coalesce(user_id, '')) over whole_order as has_one_buyer
        from (select distinct basket_id as id from trades where item_id is null) w
        right semi join trades t on t.basket_id = w.id
        where item_id is not null
        group by user_id, item_id, basket_id window whole_order as (partition by basket_id)
    ) o join trades r on r.basket_id = o.basket_id
    where r.item_id is null and o.units > 0 and (o.has_one_buyer or coalesce(r.user_id, '') = coalesce(o.user_id, ''))
    group by o.user_id, o.item_id, o.basket_id"""

_IN_PERIOD = "($since is null or timestamp >= $since) and ($until is null or timestamp < $until)"

# Nothing has more purchases than rows, and rows are far cheaper to count.
_SALE_ROWS = f"""
    select {{keys}}, count(*) as row_count from trades
    where is_sale and {_IN_PERIOD} and {{known}} group by {{keys}}"""

# One row per item and order, and one per return. An order that was sent again later has its units once.
_LINES = f"""
    select user_id, item_id, basket_id, moment, cast(is_sale as bigint) as purchases,
        sum(distinct case when is_sale then units else 0 end) as units,
        sum(case when is_sale then 0 else units end) as returned,
        min(case when is_sale then timestamp end) as placed_at
    from (
        select user_id, item_id, basket_id, timestamp, is_sale, sum(units) as units,
            case when basket_id is null then timestamp end as moment
        from (select * from sale_rows where row_count >= $least) s
        right semi join (select * from trades where item_id is not null union all select * from refunded) t on {{same}}
        left anti join (select key from vertices where kind = $user and degree > $crawler) c on c.key = t.user_id
        where {_IN_PERIOD}
        group by user_id, item_id, basket_id, timestamp, is_sale
    )
    group by user_id, item_id, basket_id, moment, is_sale"""

_TOTALS = "sum(purchases) as purchases, sum(units) as units, sum(returned) as returned"

_BEST_SELLERS = f"""
    select item_id, sum(p.purchases) as purchases,
        count(case when p.purchases > 0 then user_id end) as buyers,
        sum(units) as units, sum(returned) as returned
    from (select user_id, item_id, {_TOTALS} from lines group by user_id, item_id) p
    group by item_id having sum(p.purchases) > 0
    order by purchases desc, buyers desc, item_id limit $limit"""

_BEST_BUYERS = f"""
    select user_id, sum(o.purchases) as purchases, count(case when o.purchases > 0 then 1 end) as orders,
        sum(units) as units, sum(returned) as returned, max(placed_at) as last_at
    from (
        select user_id, {_TOTALS}, min(placed_at) as placed_at from lines
        where user_id is not null group by user_id, basket_id, moment
    ) o
    group by user_id having sum(o.purchases) > 0
    order by purchases desc, user_id limit $limit"""

_RECURRENT_BUYS = f"""
    select user_id, item_id, {_TOTALS}, min(placed_at) as first_at, max(placed_at) as last_at from lines
    where user_id is not null group by user_id, item_id having sum(lines.purchases) > 1
    order by purchases desc, user_id, item_id limit $limit"""

Time = datetime | None


def best_sellers(out: Out, since: Time = None, until: Time = None, limit: int = 20) -> Answer:
    """Items by their purchases, guests' included."""
    return _ask(Snapshot(out), _BEST_SELLERS, [ITEM], since, until, limit)


def best_buyers(out: Out, since: Time = None, until: Time = None, limit: int = 20) -> Answer:
    """Customers by their purchases."""
    return _ask(Snapshot(out), _BEST_BUYERS, [USER], since, until, limit)


def recurrent_buys(out: Out, since: Time = None, until: Time = None, limit: int = 20) -> Answer:
    """A customer and an item that they bought in more than one order, by the number of those orders."""
    return _ask(Snapshot(out), _RECURRENT_BUYS, [USER, ITEM], since, until, limit)


def _ask(shop: Snapshot, query: str, keys: list[str], since: Time, until: Time, limit: int) -> Answer:
    """The query ranks `keys` by their purchases. Only those with enough rows to lead are counted exactly."""
    if since and until and since >= until:
        raise CobuyError(f"The period is empty: {since:%Y-%m-%d %H:%M} is not before {until:%Y-%m-%d %H:%M}.")
    if (since or until) and not shop.first("select 1 from events where timestamp is not null limit 1"):
        raise CobuyError(f"The events in {shop.out} have no times, so they cannot be cut to a period.")
    values = {"purchase": PURCHASE, "return": RETURN, "since": since, "until": until, "limit": limit}
    values |= {"user": USER_KIND, "crawler": shop.setting("graph.max_items_per_user")}
    sale_rows = _SALE_ROWS.format(
        keys=", ".join(keys), known=" and ".join(f"{key} is not null" for key in keys)
    )
    lines = _LINES.format(same=" and ".join(f"s.{key} = t.{key}" for key in keys))
    views = f"with trades as ({_TRADES}), sale_rows as ({sale_rows})"

    def ranked(least: int) -> pa.Table:
        return shop.select(
            f"{views}, refunded as ({_REFUNDED}), lines as ({lines}) {query}", **values, least=least
        )

    leaders = f"{views} select row_count from sale_rows order by 1 desc limit {_CONTENDERS} * $limit"
    least = min(shop.select(leaders, **values)["row_count"].to_pylist(), default=1)
    rows = ranked(least)
    last = min(rows["purchases"].to_pylist(), default=1) if len(rows) == limit else 1
    if last < least:  # crawlers or repeated lines swelled the leaders' rows, so others may beat them
        rows = ranked(last)
    return Answer({"rows": shop.titled(rows)}, [] if rows.num_rows else ["There are none."])
