"""The items and their published lists, packed for the page's search: as many as fit, the most wanted first."""

import base64
import gzip
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from cobuy.query.snapshot import Snapshot
from cobuy.report.glossary import Words
from cobuy.report.item_columns import item_columns
from cobuy.report.item_lists import ItemLists
from cobuy.report.shelves import Shelf
from cobuy.tables import ITEM

_MOST_ITEMS = 100_000
_ROOM_FOR_ITEMS = 0.6  # the share that titles may take, so that some is left for lists
_BYTES_PER_LINK = 8  # packed, about


@dataclass(frozen=True)
class Catalog:
    packed: str = ""  # JSON, gzipped, in base 64
    searched: int = 0
    with_lists: int = 0


def pack_catalog(
    shop: Snapshot, items: pa.Table, shelves: Mapping[str, Shelf], words: Words, room: int
) -> Catalog:
    """At most `room` bytes. `items` come by demand, and a shelf's name is a sentence with {} for its value."""
    columns = item_columns(shop, items.slice(0, _MOST_ITEMS), shelves)

    def without_lists(count: int) -> str:
        return _pack({name: column[:count] for name, column in columns.items()})

    searched, names = _most_that_fit(len(columns["id"]), without_lists, int(room * _ROOM_FOR_ITEMS))
    lists = ItemLists.of(shop, items[ITEM].combine_chunks(), searched, (room - len(names)) // _BYTES_PER_LINK)

    def with_lists(count: int) -> str:
        kept = lists.first(count)
        # A list may name an item that is not searched. Those come last.
        others = np.unique(kept.neighbors[kept.neighbors >= searched])
        more = item_columns(shop, items.take(others), shelves) if len(others) else {}
        content = {
            "items": {name: column[:searched] + more.get(name, []) for name, column in columns.items()},
            "shelves": list(shelves),
            "relations": kept.relations(np.append(np.arange(searched), others), words),
            "withLists": count,
        }
        return _pack(content)

    count, packed = _most_that_fit(lists.count, with_lists, room, fixed=len(names))
    return Catalog(packed, searched, count)


def _most_that_fit(count: int, pack: Callable[[int], str], room: int, fixed: int = 0) -> tuple[int, str]:
    """A count whose packed form fits, and that form. All but `fixed` bytes grow with the count."""
    while len(packed := pack(count)) > room and count:
        count = int(0.97 * count * max(room - fixed, 0) / (len(packed) - fixed))
    return count, packed


def _pack(content: Any) -> str:
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()
