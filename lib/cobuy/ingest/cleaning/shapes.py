"""Exports that do not hold one event in each row, brought to that shape."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cobuy.errors import CobuyError
from cobuy.ingest.cleaning.values import as_text, flags, whole
from cobuy.ingest.layouts.names import Roles
from cobuy.ingest.readers.nested import is_list
from cobuy.tables import PURCHASE, RETURN

_REVERSED = pa.array(["refunded", "voided"])


def one_row_per_item(table: pa.Table, item: str) -> pa.Table:
    """A row for each entry in the list of items. A row with an empty list stays, without an item."""
    lists = {name: whole(table[name]) for name in table.schema.names if _holds_lists(table, name)}
    if not lists:
        return table
    if item not in lists:
        return _with(table, {name: _joined(column) for name, column in lists.items()})
    lengths = _lengths(lists[item])
    rows = np.repeat(np.arange(len(table)), np.maximum(lengths, 1))
    filled = lengths[rows] > 0
    entries = pa.array(np.cumsum(filled) - 1, mask=~filled)
    columns = {}
    for name, column in lists.items():
        if np.array_equal(_lengths(column), lengths):
            columns[name] = column.flatten().take(entries)
        elif name.rpartition(".")[0] == item.rpartition(".")[0]:
            raise CobuyError(f"The lists in {name} and in {item} differ in length, so they cannot be paired.")
        else:
            columns[name] = _joined(column).take(rows)
    return _with(table.take(rows), columns)


def order_lines(table: pa.Table, roles: Roles) -> tuple[pa.Table, Roles]:
    """Shopify's lines, with the fields that only an order's first line has, and a return if it was undone."""
    order = as_text(whole(table[roles["basket"]]))
    shared = {}
    for name in (
        roles[role] for role in ("user", "timestamp", "event", "status", "canceled") if role in roles
    ):
        column = as_text(whole(table[name]))
        given = column.is_valid()
        first = pc.index_in(order, order.filter(given), skip_nulls=True)
        shared[name] = pc.coalesce(column, column.filter(given).take(first))
    table = _with(table, shared)
    if "event" in roles:
        return table, roles
    undone = flags(pc.is_in(pc.utf8_lower(shared[roles["status"]]), _REVERSED))
    if "canceled" in roles:
        undone |= flags(shared[roles["canceled"]].is_valid())
    # The purchase stays beside its return, or the return would be netted against another order.
    kinds = pa.array([PURCHASE] * len(table) + [RETURN] * int(undone.sum()), pa.string())
    return pa.concat_tables([table, table.filter(undone)]).append_column(" kind", kinds), roles | {
        "event": " kind"
    }


def _holds_lists(table: pa.Table, name: str) -> bool:
    return table.schema.names.count(name) == 1 and is_list(table.schema.field(name).type)


def _lengths(lists: pa.Array) -> np.ndarray:
    return np.asarray(pc.list_value_length(lists).fill_null(0))


def _joined(lists: pa.Array) -> pa.Array:
    return pc.binary_join(lists.cast(pa.list_(pa.string())), "|")


def _with(table: pa.Table, columns: dict[str, pa.Array]) -> pa.Table:
    for name, column in columns.items():
        table = table.set_column(table.schema.names.index(name), name, column)
    return table
