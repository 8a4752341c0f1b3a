"""Catalogs with numbers, embeddings and statuses."""

import pyarrow as pa

from cobuy import tables
from small_shops import catalog

_OWN = ("numbers", "vector", "status")


def described(**items):
    """Like `catalog`, where an item may also have the keys `numbers`, `vector` and `status`."""
    plain = {item: {k: v for k, v in about.items() if k not in _OWN} for item, about in items.items()}
    rows = catalog(**plain)
    for name in _OWN:
        values = pa.array([about.get(name) for about in items.values()], tables.CATALOG.field(name).type)
        rows = rows.set_column(rows.column_names.index(name), name, values)
    return rows
