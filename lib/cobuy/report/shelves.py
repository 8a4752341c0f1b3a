"""The published lists other than the personal ones, each summed up by its leading items."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cobuy.config.rules import RuleSettings
from cobuy.query.snapshot import Snapshot
from cobuy.tables import FALLBACK, ITEM

_LEADERS = 10
DUE_WITHIN = timedelta(days=7)


@dataclass(frozen=True)
class Shelf:
    items: pa.Table  # item_id and value (a rank, or a number of customers), the leading ones first
    leaders: list[dict[str, Any]]  # its first rows, with titles

    @classmethod
    def of(cls, shop: Snapshot, items: pa.Table) -> "Shelf":
        return cls(items, shop.titled(items.slice(0, _LEADERS)).to_pylist())


@dataclass(frozen=True)
class Reorders:
    shelf: Shelf  # by the customers who have the item among their reorders. It has the column `due` too.
    customers: int


@dataclass(frozen=True)
class Placement:
    name: str
    rules: list[str]  # as its settings spell them
    shelf: Shelf
    customers: int
    filled: float  # the share of its places that best sellers had to fill


def ranking(shop: Snapshot, table: str) -> Shelf:
    return Shelf.of(shop, shop.select(f"select item_id, rank as value from {table} order by rank"))


def reorders(shop: Snapshot, newest_event: datetime | None) -> Reorders | None:
    """An item is `due` for those who should want it within a week of the newest event, before or after."""
    customers = shop.rows("select count(*) as n from reorders where rank = 1")[0]["n"]
    if not customers:
        return None
    items = shop.select(
        """select item_id, count(*) as value, count(*) filter (where due_at between $since and $until) as due
        from reorders group by item_id order by due desc, value desc, item_id""",
        since=newest_event and newest_event - DUE_WITHIN,
        until=newest_event and newest_event + DUE_WITHIN,
    )
    return Reorders(Shelf.of(shop, items), customers)


def placements(shop: Snapshot) -> list[Placement]:
    """Every placement of the run's settings, even one whose rules leave it empty."""
    counts = shop.select(
        """select placement, item_id, count(*) as value, count(*) filter (where rank = 1) as firsts,
            count(*) filter (where source = $fallback) as filled
        from placements group by placement, item_id order by value desc, item_id""",
        fallback=FALLBACK,
    )
    settings = shop.run.settings.get("placements", {})

    def summed_up(name: str) -> Placement:
        own = counts.filter(pc.field("placement") == name)
        places, customers, filled = (
            pc.sum(own[c], min_count=0).as_py() for c in ("value", "firsts", "filled")
        )
        shelf = Shelf.of(shop, own.select([ITEM, "value"]))
        return Placement(name, _own_rules(settings.get(name, {})), shelf, customers, filled / max(places, 1))

    return list(map(summed_up, sorted({*settings, *counts["placement"].unique().to_pylist()})))


def _own_rules(placement: dict[str, Any]) -> list[str]:
    defaults = RuleSettings().model_dump(mode="json")
    given = {name: placement.get(name) for name in ("k", "exclude")} | placement.get("rules", {})
    return [
        f"{name} = {json.dumps(value, ensure_ascii=False)}"
        for name, value in given.items()
        if value != defaults.get(name)
    ]
