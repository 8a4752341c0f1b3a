"""A customer's reorders, in a shopper's terms."""

from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa

from cobuy.query.answer import counted
from cobuy.query.snapshot import Snapshot
from cobuy.tables import ITEM_KIND, PURCHASES, USER_KIND

_DAY = timedelta(days=1)


def reorders_of(shop: Snapshot, user: str) -> pa.Table:
    vertex = shop.vertex(USER_KIND, user)
    rows = shop.select(
        """select r.rank, r.item_id, r.score, r.orders, e.first_at, r.last_at, r.due_at
        from reorders r join vertices v on v.key = r.item_id join edges e on e.dst = v.id
        where r.user_id = $user and v.kind = $item and e.src = $vertex and e.relationship = $bought
        order by r.rank""",
        user=user,
        item=ITEM_KIND,
        vertex=vertex and vertex["id"],
        bought=PURCHASES,
    )
    now = shop.run.as_of or datetime.fromtimestamp(shop.run.counts.get("last_event_at", 0), UTC)
    habits = pa.array([habit(row, now) for row in rows.to_pylist()], pa.string())
    return rows.append_column("habit", habits).drop_columns(["orders", "first_at", "last_at"])


def habit(row: dict[str, Any], now: datetime) -> str:
    """Such as "bought 9 times, about every 12 days, last 11 days ago"."""
    parts = ["bought once" if row["orders"] == 1 else f"bought {row['orders']:,} times"]
    if row["due_at"] and row["last_at"] - row["first_at"] > _DAY / 2:
        days = max(1, round((row["due_at"] - row["last_at"]) / _DAY))
        parts.append("about every day" if days == 1 else f"about every {days:,} days")
    if row["last_at"]:
        days = round((now - row["last_at"]) / _DAY)
        when = f"{counted(days, 'day')} ago" if days else "today"
        parts.append(f"last {when}" if row["orders"] > 1 else when)
    return ", ".join(parts)
