"""A catalog's cells as features. They pass through here as entries: an item, a column and one value."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cobuy.config import Settings
from cobuy.config.rules import Comparison
from cobuy.ingest.cleaning.values import as_booleans, as_text, flags, whole
from cobuy.ingest.layouts.layout import Layout
from cobuy.ingest.layouts.names import Roles, all_named, listed, named, plain, require
from cobuy.ingest.readers.nested import is_list, map_entries
from cobuy.tables import CATALOG, ITEM, ITEM_KIND, TITLE_KIND, USER_KIND

ENTRIES = pa.schema([(name, pa.string()) for name in (ITEM, "column", "value")])
_TAKEN_KINDS = pa.array([USER_KIND, ITEM_KIND, TITLE_KIND])
_NO_FEATURE = re.compile(r"(price|cost|url|image|desc|description|timestamp)$")
_LABEL = re.compile(
    r"(id|no|code|^\d+)$|categor|brand|parent|variant|group|genre|attribute|tag|type|year|size"
)
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|\pL{3,9})[-/. ]\d{4}|\pL{3,9} \d\d?, \d{4})([ T]\d|$)"
_LONG_TEXT = 80


def entries_of(items: pa.Array, name: str, column: pa.Array) -> pa.Table:
    """The values in a column of any type. A map's keys are columns of their own."""
    names = pa.repeat(name, len(items))
    if pa.types.is_map(column.type):
        column = map_entries(column)
        items = items.take(pc.list_parent_indices(column))
        names, column = column.flatten().flatten()
    while is_list(column.type):
        rows = pc.list_parent_indices(column)
        items, names, column = items.take(rows), names.take(rows), column.flatten()
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        return ENTRIES.empty_table()
    return pa.table([items, as_text(names), as_text(column)], schema=ENTRIES).drop_null()


def values_of(entries: pa.Table, names: Sequence[str]) -> pa.Table:
    """Each item's values in the first of these columns that has any."""
    found = entries.schema.empty_table()
    for name in names:
        cells = _of_columns(entries, [name])
        found = pa.concat_tables([found, cells.filter(pc.invert(pc.is_in(cells[ITEM], whole(found[ITEM]))))])
    return found.select([ITEM, "value"])


def choose(
    where: str,
    entries: pa.Table,
    columns: Sequence[str],
    roles: Roles,
    layout: Layout,
    numeric: Collection[str],
    settings: Settings,
) -> tuple[pa.Table, list[str]]:
    """The entries that are features, and notes on the choice."""
    catalog = settings.catalog
    parts, spent = [], {name for role in ("item", "title", "stock") for name in roles.get(role, ())}
    for feature, flag_names in catalog.one_hot.items():
        flag_names = [require(where, name, columns, "catalog.one_hot") for name in flag_names]
        spent.update(flag_names)
        marks = _of_columns(entries, flag_names)
        marks = marks.filter(as_booleans(whole(marks["value"]))[0])
        parts.append(pa.table([marks[ITEM], pa.repeat(feature, len(marks)), marks["column"]], schema=ENTRIES))
    values = split(entries.filter(pc.invert(pc.is_in(entries["column"], pa.array(spent)))), settings)
    if catalog.features is not None:
        kept = [require(where, name, columns, "catalog.features") for name in catalog.features]
    elif layout.features is not None:
        kept = list(all_named(layout.features, columns))
    else:
        kept = _sensible(values)
    kept += [name for wanted in _used_by_rules(settings, numeric) for name in named(wanted, columns)]
    separators = {name: mark for wanted, mark in layout.separators.items() for name in named(wanted, columns)}
    chosen = pa.concat_tables([split(_of_columns(entries, kept), settings, separators), *parts])
    ordered = in_order(with_one_spelling(chosen, settings))
    cut = limit(ordered, catalog.max_features)

    notes = [f"Features: {listed(sorted(cut['column'].unique().to_pylist())) or 'none'}."]
    if left := sorted(set(values["column"].unique().to_pylist()) - set(kept)):
        notes[0] += f" Not taken (see catalog.features): {listed(left)}."
    if len(cut) < len(ordered):
        notes.append(f"Cut {len(ordered) - len(cut):,} feature values past catalog.max_features.")
    return cut, notes


def split(entries: pa.Table, settings: Settings, separators: Mapping[str, str] | None = None) -> pa.Table:
    """An entry for each of a cell's values. Some columns may have further `separators`."""
    values, usual = whole(entries["value"]), settings.catalog.list_separator
    for name, mark in (separators or {}).items():
        values = pc.if_else(
            pc.equal(whole(entries["column"]), name), pc.replace_substring(values, mark, usual), values
        )
    cells = pc.split_pattern(values, usual)
    return (
        entries.take(pc.list_parent_indices(cells))
        .set_column(2, "value", as_text(cells.flatten()))
        .drop_null()
    )


def composed(text: pa.Array | pa.ChunkedArray, form: Literal["NFC", "NFKC"] = "NFC") -> pa.Array:
    """Each accent in one character with its letter."""
    return pa.array([value and unicodedata.normalize(form, value) for value in text.to_pylist()], pa.string())


def with_one_spelling(entries: pa.Table, settings: Settings) -> pa.Table:
    """Each value as its column most often spells it. A parent's id is an id, and keeps its spelling."""
    if not settings.catalog.merge_case:
        return entries
    values = entries["value"].unique()
    keys, spelled = pc.utf8_lower(composed(values, "NFKC")), composed(values)
    if len(keys.unique()) == len(keys) and spelled.equals(values):
        return entries
    places = pc.index_in(entries["value"], values)
    key = pc.binary_join_element_wise(entries["column"], keys.take(places), "\n")
    counts = (
        pa.table({"key": key, "value": spelled.take(places)})
        .group_by(["key", "value"])
        .aggregate([([], "count_all")])
    )
    counts = counts.sort_by([("count_all", "descending"), ("value", "ascending")])
    usual = counts["value"].take(pc.index_in(key, whole(counts["key"])))
    parents = named(settings.graph.parent_column or "", entries["column"].unique().to_pylist())
    is_id = pc.is_in(entries["column"], pa.array(parents, pa.string()))
    return entries.set_column(2, "value", pc.if_else(is_id, entries["value"], usual))


def in_order(entries: pa.Table) -> pa.Table:
    """Distinct entries, sorted, and with no column that is named like another kind of vertex."""
    column = entries["column"]
    column = pc.if_else(
        pc.is_in(column, _TAKEN_KINDS), pc.binary_join_element_wise(column, "feature", "_"), column
    )
    entries = entries.set_column(1, "column", column).group_by(ENTRIES.names).aggregate([])
    return entries.sort_by([(name, "ascending") for name in ENTRIES.names])


def limit(entries: pa.Table, most: int) -> pa.Table:
    """An item with too many of these sorted entries keeps the first values of each of its columns."""
    new_item, new_column = _starts(entries)
    if not len(entries) or _places(new_item).max() < most:
        return entries
    by_turns = np.lexsort((_places(new_column), np.cumsum(new_item)))
    return entries.take(np.sort(by_turns[_places(new_item) < most]))


def as_maps(ids: pa.Array, entries: pa.Table) -> pa.MapArray:
    """Each item's features. Both the ids and the entries are in order."""
    starts = np.flatnonzero(_starts(entries)[1])
    lists = pa.ListArray.from_arrays(np.append(starts, len(entries)), whole(entries["value"]))
    owners = pc.index_in(entries[ITEM].take(starts), ids).to_numpy()
    offsets = np.searchsorted(owners, np.arange(len(ids) + 1))
    return pa.MapArray.from_arrays(
        offsets, whole(entries["column"].take(starts)), lists, CATALOG.field("features").type
    )


def _starts(entries: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """Where a new item begins, and where a new item or column does."""
    item, column = (
        np.append(True, flags(pc.not_equal(values[1:], values[:-1])))[: len(entries)]
        for values in (whole(entries[ITEM]), whole(entries["column"]))
    )
    return item, item | column


def _places(starts: np.ndarray) -> np.ndarray:
    rows = np.arange(len(starts))
    return np.asarray(rows - np.maximum.accumulate(rows * starts))


def _of_columns(entries: pa.Table, names: Sequence[str]) -> pa.Table:
    return entries.filter(pc.is_in(entries["column"], pa.array(names, pa.string())))


def _sensible(entries: pa.Table) -> list[str]:
    """The columns that sort items into kinds: no links, prose, dates, prices or measures."""
    value = entries["value"]
    traits = {
        "column": entries["column"],
        "length": pc.utf8_length(value),
        "link": pc.match_substring_regex(value, r"^(https?:)?//").cast(pa.int8()),
        "number": pc.match_substring_regex(value, r"^[\p{Sc}+(-]*\d[\d.,' ]*[\p{Sc}%)]?$").cast(pa.int8()),
        "date": pc.match_substring_regex(value, _DATE).cast(pa.int8()),
        "flag": pc.is_in(value, pa.array(["0", "1"])).cast(pa.int8()),
    }
    means = pa.table(traits).group_by("column").aggregate([(name, "mean") for name in list(traits)[1:]])
    return [
        row["column"]
        for row in means.to_pylist()
        if not _NO_FEATURE.search(plain(row["column"]))
        and row["length_mean"] <= _LONG_TEXT
        and max(row["link_mean"], row["date_mean"]) < 0.5
        and (row["number_mean"] < 0.9 or row["flag_mean"] == 1 or _LABEL.search(plain(row["column"])))
    ]


def _used_by_rules(settings: Settings, numeric: Collection[str]) -> list[str]:
    """The columns that must be features. One of numbers is compared as it is."""
    layers = [settings.rules, *(placement.rules for placement in settings.placements.values())]
    compared = (
        Comparison.parse(text) for rules in layers for texts in rules.selectors.values() for text in texts
    )
    others = [
        each.column for each in compared if each and each.is_equality and each.column.lower() not in numeric
    ]
    return [
        *(name for rules in layers for name in rules.text_columns),
        *others,
        *filter(None, [settings.graph.parent_column]),
    ]
