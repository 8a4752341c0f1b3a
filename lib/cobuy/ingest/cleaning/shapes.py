"""Exports that do not hold one whole event in each row, brought to that shape."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cobuy.errors import CobuyError
from cobuy.ingest.cleaning.values import as_text, first_present, flags, whole, without
from cobuy.ingest.layouts.layout import Inherit
from cobuy.ingest.layouts.names import all_named, parent
from cobuy.ingest.readers.nested import is_list
from cobuy.ingest.readers.source import Source


def column(table: pa.Table, name: str) -> pa.Array:
    """The first of that name."""
    return whole(table.column(table.schema.names.index(name)))


def one_row_per_item(
    table: pa.Table, items: Sequence[str], strict: bool = True
) -> tuple[pa.Table, pa.Array | None]:
    """A row for each entry in a row's list of items, and its place there. A row without entries stays."""
    lists = {name: whole(table[name]) for name in table.schema.names if _holds_lists(table, name)}
    of_items = [name for name in items if name in lists]
    if not of_items:
        return _with(table, {name: _joined(each) for name, each in lists.items()}), None
    lengths = np.max([_lengths(lists[name]) for name in of_items], axis=0)
    spans = np.maximum(lengths, 1)
    rows = np.repeat(np.arange(len(table)), spans)
    places = np.arange(len(rows)) - (spans.cumsum() - spans)[rows]
    columns = {}
    for name, entries in lists.items():
        own, is_beside = _lengths(entries), parent(name) in map(parent, of_items)
        if np.array_equal(own, lengths) or (is_beside and np.all((own == lengths) | (own == 0))):
            positions = (own.cumsum() - own)[rows] + places
            columns[name] = entries.flatten().take(pa.array(positions, mask=own[rows] == 0))
        elif is_beside and strict:
            raise CobuyError(
                f"The lists in {name} and in {items[0]} differ in length, so they cannot be paired."
            )
        else:
            columns[name] = _joined(entries).take(rows)
    return _with(table.take(rows), columns), pa.array(places, mask=lengths[rows] == 0)


def inherited(table: pa.Table, inherit: Inherit) -> pa.Table:
    """An empty cell takes the first value that its group has in that column."""
    if not (keys := all_named(inherit.by, table.schema.names)):
        return table
    group, filled = as_text(first_present([column(table, name) for name in keys])), {}
    for name in all_named(inherit.columns, table.schema.names):
        values = column(table, name)
        values = without(values, pa.array(~_is_filled(values)))
        given = values.is_valid()
        first = pc.index_in(group, group.filter(given), skip_nulls=True)
        filled[name] = pc.coalesce(values, values.filter(given).take(first))
    return _with(table, filled)


def as_meant(source: Source, table: pa.Table) -> pa.Table:
    """The table without the export's own markers of missing values, and with whole numbers whole."""
    for place, field in enumerate(table.schema):
        if pa.types.is_string(field.type):
            values = table.column(place)
            if source.layout.missing:
                values = without(values, pc.is_in(values, pa.array(source.layout.missing)))
            if source.trims_ids and _are_whole_floats(values[:100]) and _are_whole_floats(values):
                values = pc.replace_substring(values, ".0", "")
            table = table.set_column(place, field.name, values)
    return table


def _are_whole_floats(values: pa.ChunkedArray) -> bool:
    return pc.all(pc.match_substring_regex(values, r"^\s*(-?\d+\.0)?\s*$")).as_py() is not False


def _is_filled(values: pa.Array) -> np.ndarray:
    return flags((values if pa.types.is_nested(values.type) else as_text(values)).is_valid())


def _holds_lists(table: pa.Table, name: str) -> bool:
    return table.schema.names.count(name) == 1 and is_list(table.schema.field(name).type)


def _lengths(lists: pa.Array) -> np.ndarray:
    return np.asarray(pc.list_value_length(lists).fill_null(0))


def _joined(lists: pa.Array) -> pa.Array:
    return pc.binary_join(lists.cast(pa.list_(pa.string())), "|")


def _with(table: pa.Table, columns: dict[str, pa.Array]) -> pa.Table:
    for name, values in columns.items():
        table = table.set_column(table.schema.names.index(name), name, values)
    return table
