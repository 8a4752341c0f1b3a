"""A catalog file: each item's title, stock and features. It is small enough for the driver."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cobuy.config import Settings
from cobuy.errors import CobuyError
from cobuy.ingest.catalog import features
from cobuy.ingest.catalog.features import ENTRIES, entries_of
from cobuy.ingest.cleaning.report import MALFORMED, NO_ITEM, Report, tally
from cobuy.ingest.cleaning.times import as_times
from cobuy.ingest.cleaning.values import as_booleans, as_text, flags, whole
from cobuy.ingest.layouts.names import Vocabulary, named
from cobuy.ingest.readers.source import Rows
from cobuy.tables import CATALOG, ITEM, conformed

_STAMP_DIGITS = 20


def build(name: str, batches: Iterable[Rows], settings: Settings) -> tuple[pa.Table, list[str]]:
    """The items and notes on them, from rows with a column per property or with `property` and `value`."""
    report, ids, parts, changes = Report(), [], [ENTRIES.empty_table()], []
    for rows in batches:
        item, table = _with_items(rows, report)
        ids.append(item.unique())
        if all(named(column, table.column_names) for column in ("property", "value")):
            changes.append(_latest(_changes(item, table, settings)))
        else:
            cells = zip(table.column_names, table.columns, strict=True)
            parts += [entries_of(item, title, whole(column)) for title, column in cells if title]
    if not report.events:
        raise CobuyError(
            f"The catalog {name} has no items. Rows rejected: {tally(report.rejected) or 'none'}."
        )
    report.check_share(name, settings.input.max_reject_share)
    if changes:
        last = _latest(pa.concat_tables(changes))
        parts.append(
            last.set_column(2, "value", as_text(pc.utf8_slice_codeunits(whole(last["value"]), _STAMP_DIGITS)))
        )
    entries = pa.concat_tables(parts).drop_null()

    columns = list(dict.fromkeys([*rows.table.column_names, *entries["column"].unique().to_pylist()]))
    roles = Vocabulary.of_catalog(settings).roles(name, columns) | {"item": rows.roles["item"]}
    chosen, feature_notes = features.choose(name, entries, columns, roles, settings)
    items = assemble(
        pa.concat_arrays(ids).unique(),
        values_of(entries, roles.get("title")),
        _stock(values_of(entries, roles.get("stock"))),
        chosen,
    )
    took = ", ".join(f"{column} for the {role}" for role, column in roles.items())
    rejected = [f"Left out of the catalog: {tally(report.rejected)}."] if report.rejected else []
    return items, [f"The catalog has {len(items):,} items. Took {took}.", *feature_notes, *rejected]


def _with_items(rows: Rows, report: Report) -> tuple[pa.Array, pa.Table]:
    """The rows that name an item."""
    name = rows.roles["item"]
    item = as_text(whole(rows.table[name]))
    others = rows.table.drop_columns(name)
    missing = others.filter(item.is_null())
    said = [flags(as_text(whole(c)).is_valid()) for c in missing.columns if not pa.types.is_nested(c.type)]
    keep = pc.not_equal(item, name).fill_null(False)
    report.events += Counter(items=keep.true_count)
    report.rejected += Counter({MALFORMED: len(rows.malformed), NO_ITEM: int(np.any(said, axis=0).sum())})
    if rows.malformed:
        report.examples.setdefault(MALFORMED, rows.malformed[0])
    return item.filter(keep), others.filter(keep)


def _changes(item: pa.Array, table: pa.Table, settings: Settings) -> pa.Table:
    """Each value behind its time, in digits of fixed width, so that the greatest text is the latest value."""
    column, value = (
        as_text(whole(table[named(name, table.column_names)[0]])) for name in ("property", "value")
    )
    stamps = pa.repeat(0, len(item))
    if found := [
        name for wanted in ("timestamp", "time", "date") for name in named(wanted, table.column_names)
    ]:
        times = as_times(whole(table[found[0]]), settings.input, bool(settings.input.day_first))
        if times.bad.any() or (times.orders and settings.input.day_first is None):
            example = next(iter(times.orders.values()), table[found[0]][int(times.bad.argmax())])
            raise CobuyError(f"The time {example} is not clear. Set input.time_format or input.day_first.")
        stamps = pc.add(times.values.cast(pa.int64()), 1 << 60).fill_null(0)
    stamps = pc.utf8_lpad(stamps.cast(pa.string()), _STAMP_DIGITS, "0")
    return pa.table(
        [item, column, pc.binary_join_element_wise(stamps, value.fill_null(""), "")], schema=ENTRIES
    )


def _latest(changes: pa.Table) -> pa.Table:
    last = changes.group_by([ITEM, "column"]).aggregate([("value", "max")])
    return last.select([ITEM, "column", "value_max"]).rename_columns(ENTRIES.names)


def values_of(entries: pa.Table, name: str | None) -> pa.Table:
    return entries.filter(pc.equal(entries["column"], pa.scalar(name, pa.string()))).select([ITEM, "value"])


def _stock(stated: pa.Table) -> pa.Table:
    in_stock, unclear = as_booleans(whole(stated["value"]))
    if unclear.any():
        raise CobuyError(
            f"{stated['value'][int(unclear.argmax())]} does not say whether an item is in stock. "
            "Use yes, no or a count, or choose the column with --set catalog.stock=NAME or =none."
        )
    return stated.set_column(1, "value", in_stock)


def assemble(ids: pa.Array, titles: pa.Table, stock: pa.Table, entries: pa.Table) -> pa.Table:
    """One row per item. Of an item's several rows, any one in stock puts it in stock."""
    ids = ids.take(pc.sort_indices(ids))
    columns = []
    for values, choice in ((titles, "min"), (stock, "max")):
        one = values.group_by(ITEM).aggregate([("value", choice)])
        columns.append(one[f"value_{choice}"].take(pc.index_in(ids, one[ITEM])))
    return conformed(pa.table([ids, *columns, features.as_maps(ids, entries)], CATALOG.names[:4]), CATALOG)
