"""A catalog's numeric columns, and its vectors."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cobuy.config.inputs import Input
from cobuy.errors import CobuyError
from cobuy.ingest.cleaning.times import SECOND, as_times
from cobuy.ingest.cleaning.values import as_amounts, as_value_text, flags, plain_numbers, whole
from cobuy.ingest.layouts.names import plain
from cobuy.ingest.readers.nested import is_list, map_entries
from cobuy.tables import CATALOG, ITEM

NUMBERS = pa.schema({ITEM: pa.string(), "column": pa.string(), "value": pa.float64()})
VECTOR = CATALOG.field("vector").type
_IDENTIFIER = re.compile(r"(id|code|ean|upc|gtin|isbn|sku)$")
_AMOUNT = (
    r"^[^\pL\d]*(\pL{1,3}[$ ]?)?\d[\d.,'\pZeE+-]*\PL*(\pL{3})?$"  # roughly: a number, and perhaps a currency
)
_MOSTLY = 0.9
_PROBED_ROWS = 50


def numeric_columns(
    entries: pa.Table, skipped: Collection[str], decimal: str | None, separator: str
) -> pa.Table:
    """The values of the columns that hold numbers, under those columns' names in lower case."""
    has_number = pc.match_substring_regex(as_value_text(whole(entries["value"])), _AMOUNT)
    shares = pa.table({"column": entries["column"], "share": has_number.cast(pa.int8())})
    shares = shares.group_by("column").aggregate([("share", "mean")])
    names = shares["column"].filter(pc.greater(shares["share_mean"], 0.5)).to_pylist()
    names = [name for name in names if name not in skipped and not _IDENTIFIER.search(plain(name))]
    entries, parts = entries.filter(pc.is_in(entries["column"], pa.array(names, pa.string()))), []
    for name in sorted(names):
        cells = entries.filter(pc.equal(entries["column"], name))
        values = as_amounts(whole(cells["value"]), decimal, separator)
        stated = as_value_text(whole(cells["value"])).is_valid().true_count
        if values.null_count <= len(values) - _MOSTLY * stated + 1 and values.null_count < len(values):
            parts.append(named_numbers(cells, name.lower(), values))
    return pa.concat_tables([NUMBERS.empty_table(), *parts])


def named_numbers(cells: pa.Table, name: str, values: pa.Array) -> pa.Table:
    return pa.table([cells[ITEM], pa.repeat(name, len(cells)), values], schema=NUMBERS).drop_null()


def epoch_seconds(text: pa.Array, settings: Input) -> pa.Array:
    """Null throughout, unless the column shows the order of day and month."""
    is_serial = pc.all(pc.match_substring_regex(text, r"^[2-6]\d{4}([.,]\d+)?$")).as_py()
    reading = Input(timezone=settings.timezone, time_format="excel" if is_serial else None)
    for day_first in (False, True):
        times = as_times(text, reading, day_first)
        if not times.orders or times.orders.keys() - {"either"} == {"day" if day_first else "month"}:
            return pc.divide(times.values.cast(pa.int64()), SECOND).cast(pa.float64())
    return pa.nulls(len(text), pa.float64())


def overlaid(top: pa.Table, below: pa.Table) -> pa.Table:
    """The numbers of `top`, and those of `below` that it lacks."""
    rest = below.join(top.select([ITEM, "column"]), [ITEM, "column"], join_type="left anti")
    return pa.concat_tables([top, rest.select(NUMBERS.names)])


def numbers_of(items: pa.Table) -> pa.Table:
    pairs = map_entries(whole(items["numbers"]))
    return pa.table(
        [items[ITEM].take(pc.list_parent_indices(pairs)), *pairs.flatten().flatten()], schema=NUMBERS
    )


def as_maps(ids: pa.Array, numbers: pa.Table) -> pa.MapArray:
    """Each item's numbers. Of its several rows' values the least counts, as in a price "from"."""
    least = numbers.group_by([ITEM, "column"]).aggregate([("value", "min")])
    least = least.append_column("owner", pc.index_in(least[ITEM], ids)).drop_null()
    least = least.sort_by([("owner", "ascending"), ("column", "ascending")])
    offsets = np.searchsorted(least["owner"].to_numpy(), np.arange(len(ids) + 1))
    return pa.MapArray.from_arrays(
        offsets, whole(least["column"]), whole(least["value_min"]), CATALOG.field("numbers").type
    )


def as_vectors(name: str, column: pa.Array, is_named: bool) -> pa.Array | None:
    """The column as vectors, if it holds any: lists of numbers, or such lists as text."""
    first = _as_lists(column.drop_null()[: 20 * _PROBED_ROWS])
    if first is None or not _look_like_vectors(name, first.drop_null()[:_PROBED_ROWS].to_pylist(), is_named):
        return None
    lists = _as_lists(column)
    assert lists is not None
    values = lists.flatten()
    numbers = plain_numbers(values) if pa.types.is_string(values.type) else values
    numbers = numbers.cast(pa.float32(), safe=False)
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
    # A vector with a gap is none.
    is_absent = lengths == 0
    is_absent[np.repeat(np.arange(len(lists)), lengths)[~flags(pc.is_finite(numbers))]] = True
    offsets = pa.array(np.append(0, lengths.cumsum()), pa.int32())
    return pa.ListArray.from_arrays(offsets, numbers, VECTOR, mask=pa.array(is_absent))


def check_lengths(name: str, vectors: pa.ChunkedArray) -> None:
    if len(lengths := sorted(pc.list_value_length(vectors).drop_null().unique().to_pylist())) > 1:
        raise CobuyError(
            f"The vectors in {name} have from {lengths[0]:,} to {lengths[-1]:,} numbers. "
            "Give all one length, or leave them out with --set catalog.vector=none."
        )


def _as_lists(column: pa.Array) -> pa.Array | None:
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        inner = as_value_text(pc.utf8_trim(column, "[]{}() \r\n"))
        return pc.split_pattern_regex(inner, r"\s*[,;|]\s*|\s+")
    if is_list(column.type) or pa.types.is_fixed_size_list(column.type):
        return None if pa.types.is_nested(column.type.value_type) else column
    return None


def _look_like_vectors(name: str, lists: list[list], is_named: bool) -> bool:
    """Lists of ids or sizes are not: those are whole numbers, and differ in length."""
    lists = [each for each in lists if each]
    texts = pa.array([str(value) for each in lists for value in each], pa.string())
    if not lists or plain_numbers(texts).null_count > len(texts) * (1 - _MOSTLY):
        return False
    lengths = set(map(len, lists))
    if is_named:
        return max(lengths) > 1
    has_fractions = pc.match_substring(texts, ".").true_count > len(texts) / 4
    return len(lengths) == 1 and max(lengths) >= 4 and has_fractions and "size" not in plain(name)
