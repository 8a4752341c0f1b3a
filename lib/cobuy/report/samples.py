"""A few customers' lists, with the reason for each item."""

from string import ascii_uppercase
from typing import Any

from cobuy.query.snapshot import Snapshot
from cobuy.query.users import history_of
from cobuy.tables import FALLBACK, USER_KIND

_CUSTOMERS, _ROWS = 6, 5
# An arbitrary but fixed order of vertices, as SQL.
SHUFFLED = "id % 1000003 * 618041 % 1000003"


def sample_lists(shop: Snapshot, customer_ids: bool) -> list[dict[str, Any]]:
    """Customers are drawn by chance, from those with a history that is neither tiny nor huge."""
    users = shop.rows(
        f"""select id, key, degree from vertices where kind = $user
        order by greatest(3 - degree, degree - 40, 0), {SHUFFLED}, id limit $count""",
        user=USER_KIND,
        count=_CUSTOMERS,
    )
    lists = shop.select(
        "select * from recommendations where user_id in ($users) and rank <= $rows order by rank",
        users=[user["key"] for user in users],
        rows=_ROWS,
    )
    rows = shop.titled(lists).to_pylist(maps_as_pydicts="strict")
    samples = []
    for letter, user in zip(ascii_uppercase, users, strict=False):
        own = [row | {"reason": _reason(row)} for row in rows if row["user_id"] == user["key"]]
        history = _history(shop, user["id"], {row["because_item_id"] for row in own})
        name = f"Customer {user['key'] if customer_ids else letter}"
        samples.append({"name": name, "known": user["degree"], "history": history, "list": own})
    return samples


def _history(shop: Snapshot, vertex: int, reasons: set[str]) -> list[dict[str, Any]]:
    """The last thing done with a few items: those behind the list, and then the latest."""
    latest: dict[str, dict[str, Any]] = {}
    for row in history_of(shop, vertex).to_pylist():
        latest.setdefault(row["item_id"], row)
    shown = sorted(latest, key=lambda item: item not in reasons)[:_ROWS]
    titles = shop.titles(shown)
    return [latest[item] | {"title": titles.get(item)} for item in shown]


def _reason(row: dict[str, Any]) -> str:
    if row["source"] == FALLBACK:
        return "popular in the shop"
    because = row["because_title"] or row["because_item_id"]
    shares = sorted((row["shares"] or {}).items(), key=lambda share: -share[1])
    signals = ", ".join(f"{name} {percent}%" for name, percent in shares[:2])
    return (
        " · ".join(filter(None, [because and f"because of {because}", signals]))
        or f"by the {row['source']} model"
    )
