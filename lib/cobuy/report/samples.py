"""A sample of the customers' lists: a few to read, and the signals behind them all."""

from collections import Counter
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from cobuy.query.snapshot import Snapshot
from cobuy.query.users import ACTIONS, history_of
from cobuy.tables import USER_KIND

_SHOWN, _ROWS, _SURVEYED = 6, 5, 300
# An arbitrary but fixed order of vertices, as SQL.
SHUFFLED = "id % 1000003 * 618041 % 1000003"

Row = dict[str, Any]


@dataclass(frozen=True)
class Excerpt:
    """The first rows of a list."""

    rows: list[Row]
    total: int

    @classmethod
    def of(cls, rows: list[Row]) -> "Excerpt":
        return cls(rows[:_ROWS], len(rows))


@dataclass(frozen=True)
class Sample:
    name: str
    history: Excerpt
    recommended: Excerpt
    reorders: Excerpt
    placements: dict[str, Excerpt]


def sample_lists(shop: Snapshot, customer_ids: bool) -> list[Sample]:
    """Customers are drawn by chance, from those with a history that is neither tiny nor huge."""
    users = _draw_users(shop, _SHOWN, "greatest(3 - degree, degree - 40, 0)")
    keys = [user["key"] for user in users]
    lists = [_rows_of(shop, table, keys) for table in ("recommendations", "reorders", "placements")]
    samples = []
    for letter, user in zip(ascii_uppercase, users, strict=False):
        listed, reorders, placed = ([row for row in rows if row["user_id"] == user["key"]] for rows in lists)
        recommended = Excerpt.of(listed)
        history = _history(shop, user["id"], {row["because_item_id"] for row in recommended.rows})
        placements = {
            name: Excerpt.of([row for row in placed if row["placement"] == name])
            for name in sorted({row["placement"] for row in placed})
        }
        name = user["key"] if customer_ids else letter
        samples.append(Sample(name, history, recommended, Excerpt.of(reorders), placements))
    return samples


def signal_shares(shop: Snapshot) -> dict[str, float]:
    """Each family's mean share of a blended score, the greatest first. Other models have none."""
    users = [user["key"] for user in _draw_users(shop, _SURVEYED)]
    totals: Counter[str] = Counter()
    for row in shop.rows("select shares from recommendations where user_id in ($users)", users=users):
        totals.update(row["shares"] or {})
    return {family: total / totals.total() for family, total in totals.most_common() if total}


def _draw_users(shop: Snapshot, count: int, *preferences: str) -> list[Row]:
    order = ", ".join([*preferences, SHUFFLED, "id"])
    return shop.rows(
        f"select id, key from vertices where kind = $user order by {order} limit $count",
        user=USER_KIND,
        count=count,
    )


def _rows_of(shop: Snapshot, table: str, users: list[str]) -> list[Row]:
    rows = shop.select(f"select * from {table} where user_id in ($users) order by rank", users=users)
    return list(shop.titled(rows).to_pylist(maps_as_pydicts="strict")) if len(rows) else []


def _history(shop: Snapshot, vertex: int, reasons: set[str]) -> Excerpt:
    """All that was done with a few items: those behind the list, and then the latest."""
    done: dict[str, set[str]] = {}
    for row in history_of(shop, vertex).to_pylist():
        done.setdefault(row["item_id"], set()).add(row["action"])
    shown = sorted(done, key=lambda item: item not in reasons)[:_ROWS]
    titles = shop.titles(shown)
    rows = [
        {
            "item_id": item,
            "title": titles.get(item),
            "actions": [a for a in ACTIONS.values() if a in done[item]],
        }
        for item in shown
    ]
    return Excerpt(rows, len(done))
