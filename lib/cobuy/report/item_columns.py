"""What the page knows of each item, column by column."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.dataset import Scanner

from cobuy.query.snapshot import Snapshot
from cobuy.report.shelves import Shelf
from cobuy.report.text import plain
from cobuy.tables import ITEM, ITEMS

_DESCRIPTION = pa.schema(ITEMS.field(name) for name in (ITEM, "title", "features", "numbers"))
_COUNTS = ("buyers", "viewers", "carts", "listings", "group_id")
_FEATURES = 3


def item_columns(shop: Snapshot, items: pa.Table, shelves: Mapping[str, Shelf]) -> dict[str, list[Any]]:
    """For some rows of `items_by_demand`, in their order."""
    keys = items[ITEM].combine_chunks()

    def column(rows: pa.Table, name: str) -> list[Any]:
        return list(rows[name].take(pc.index_in(keys, rows[ITEM].combine_chunks())).to_pylist())

    described = among(
        shop.stream(f"select {', '.join(_DESCRIPTION.names)} from items").cast(_DESCRIPTION), keys
    )
    aliases = among(shop.stream("select product_id as item_id, item_id as alias from item_aliases"), keys)
    return {
        "id": keys.to_pylist(),
        "title": [title and plain(title) for title in column(described, "title")],
        "aliases": column(aliases.group_by(ITEM).aggregate([("alias", "list")]), "alias_list"),
        "blocked": column(shop.select("select item_id, reason from blocked_items"), "reason"),
        "details": list(map(_details, column(described, "numbers"), column(described, "features"))),
        **{name: items[name].to_pylist() for name in _COUNTS},
        **{name: column(shelf.items, "value") for name, shelf in shelves.items()},
    }


def among(rows: pa.RecordBatchReader, keys: pa.Array) -> pa.Table:
    """The rows about these items, which may be too many to spell out in SQL."""
    return Scanner.from_batches(rows, filter=pc.field(ITEM).isin(keys)).to_table()


def _details(
    numbers: list[tuple[str, float]] | None, features: list[tuple[str, list[str]]] | None
) -> list[tuple[str, str]]:
    """An item's price, and its first catalog columns."""
    prices = [(name, f"{value:,.2f}") for name, value in numbers or [] if name == "price"]
    return prices + [(plain(name), plain(", ".join(values))) for name, values in (features or [])[:_FEATURES]]
