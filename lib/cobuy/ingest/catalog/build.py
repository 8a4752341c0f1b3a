"""A catalog file: what it says of each item. It is small enough for the driver."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cobuy.config import Settings
from cobuy.errors import CobuyError
from cobuy.ingest.catalog import features, numbers, selling
from cobuy.ingest.catalog.columns import LoggedItems, ids_of, item_columns, roles_of, variant_names
from cobuy.ingest.catalog.features import ENTRIES, entries_of, values_of
from cobuy.ingest.cleaning.report import MALFORMED, NO_ITEM, Report, tally
from cobuy.ingest.cleaning.times import as_times
from cobuy.ingest.cleaning.values import as_amounts, as_text, flags, whole, without
from cobuy.ingest.layouts.names import Roles, listed, named
from cobuy.ingest.layouts.vocabulary import Vocabulary
from cobuy.ingest.readers.source import Rows, Source
from cobuy.tables import CATALOG, ITEM, conformed

_STAMP_DIGITS = 20


@dataclass
class _Cells:
    """The cells of a catalog's rows, which have a column per property, or `property` and `value`."""

    ids: list[pa.Array] = field(default_factory=list)
    plain: list[pa.Table] = field(default_factory=list)
    changes: list[pa.Table] = field(default_factory=list)
    vectors: dict[str, list[pa.Table]] = field(default_factory=lambda: defaultdict(list))

    def add(self, item: pa.Array, table: pa.Table, named_vectors: Sequence[str], settings: Settings) -> None:
        self.ids.append(item.unique())
        if all(named(column, table.column_names) for column in ("property", "value")):
            self.changes.append(_latest(_changes(item, table, settings)))
            return
        for name, column in zip(table.column_names, map(whole, table.columns), strict=True):
            may_be_vectors = settings.catalog.vector != "none"
            if may_be_vectors and (vectors := numbers.as_vectors(name, column, name in named_vectors)):
                self.vectors[name].append(pa.table({ITEM: item, "value": vectors}).drop_null())
            elif name:
                self.plain.append(entries_of(item, name, column))

    def entries(self) -> pa.Table:
        parts = [ENTRIES.empty_table(), *self.plain]
        if self.changes:
            last = _latest(pa.concat_tables(self.changes))
            values = as_text(pc.utf8_slice_codeunits(whole(last["value"]), _STAMP_DIGITS))
            parts.append(last.set_column(2, "value", values))
        return pa.concat_tables(parts).drop_null()


def build(
    name: str, batches: Iterable[tuple[Source, Rows]], settings: Settings, logged: LoggedItems
) -> tuple[pa.Table, list[str]]:
    """The items, and notes on them."""
    vocabulary, report, cells = Vocabulary.of_catalog(settings), Report(), _Cells()
    id_columns: dict[tuple[str, ...], tuple[str, ...]] = {}  # by header
    for source, rows in batches:
        names = rows.table.column_names
        if source.names not in id_columns:
            id_columns[source.names] = item_columns(
                source.name, rows.table, source.layout, vocabulary, logged
            )
        item_role = {"item": id_columns[source.names]}
        item, table = _with_items(rows, vocabulary.stated(names, source.layout) | item_role, report)
        cells.add(item, table, vocabulary.likely(["vector"], names), settings)
    if not report.events:
        raise CobuyError(
            f"The catalog {name} has no items. Rows rejected: {tally(report.rejected) or 'none'}."
        )
    report.check_share(name, settings.input.max_reject_share)

    ids, entries = pa.concat_arrays(cells.ids).unique(), cells.entries()
    columns = list(dict.fromkeys([*names, *entries["column"].unique().to_pylist()]))
    roles = item_role | roles_of(name, columns, source.layout, vocabulary) | item_role
    vectors = [each for each in (*roles.pop("vector", ()), *cells.vectors) if each in cells.vectors][:1]
    roles |= {"vector": tuple(vectors)} if vectors else {}
    amounts = _numbers(entries, roles, source.separator, settings)
    numeric = amounts["column"].unique().to_pylist()
    chosen, feature_notes = features.choose(name, entries, columns, roles, source.layout, numeric, settings)
    titles = least(values_of(entries, roles.get("title", ())))
    values = {
        "title": titles,
        "in_stock": selling.stock(ids, entries, roles),
        "status": selling.statuses(ids, titles, entries, roles, source.layout),
    }
    if vectors:
        values["vector"] = pa.concat_tables(cells.vectors[vectors[0]])
        numbers.check_lengths(vectors[0], values["vector"]["value"])
    items = assemble(ids, values, chosen, amounts)

    took = ", ".join(f"{listed(each)} for the {role}" for role, each in roles.items())
    known_as = f" It is read as {source.layout.name}." if source.layout.name else ""
    rejected = [f"Left out of the catalog: {tally(report.rejected)}."] if report.rejected else []
    return items, [f"The catalog has {len(items):,} items.{known_as} Took {took}.", *feature_notes, *rejected]


def _with_items(rows: Rows, roles: Roles, report: Report) -> tuple[pa.Array, pa.Table]:
    """The rows that name an item."""
    table, item = rows.table, ids_of(rows.table, roles["item"])
    is_missing = item.is_null()
    if roles.get("options") and roles.get("title"):
        names, is_variant = variant_names(table, roles)
        item = pc.coalesce(item, without(names, pc.invert(is_variant)))
        is_missing = pc.and_(item.is_null(), is_variant)  # any other row only adds an image
    missing = table.filter(is_missing)
    said = [flags(as_text(whole(c)).is_valid()) for c in missing.columns if not pa.types.is_nested(c.type)]
    keep = pc.not_equal(item, roles["item"][0]).fill_null(False)
    report.events += Counter(items=keep.true_count)
    report.rejected += Counter({MALFORMED: len(rows.malformed), NO_ITEM: int(np.any(said, axis=0).sum())})
    if rows.malformed:
        report.examples.setdefault(MALFORMED, rows.malformed[0])
    return item.filter(keep), table.filter(keep)


def _numbers(entries: pa.Table, roles: Roles, separator: str, settings: Settings) -> pa.Table:
    decimal, price, created = (
        settings.input.decimal,
        *(values_of(entries, roles.get(r, ())) for r in ("price", "created")),
    )
    by_role = [
        numbers.named_numbers(price, "price", as_amounts(whole(price["value"]), decimal, separator)),
        numbers.named_numbers(
            created, "created_at", numbers.epoch_seconds(whole(created["value"]), settings.input)
        ),
    ]
    skipped = [name for role in ("item", "title", "created") for name in roles.get(role, ())]
    return numbers.overlaid(
        pa.concat_tables(by_role), numbers.numeric_columns(entries, skipped, decimal, separator)
    )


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


def least(values: pa.Table) -> pa.Table:
    """One value for each item, whatever the order of its rows."""
    return values.group_by(ITEM).aggregate([("value", "min")]).rename_columns({"value_min": "value"})


def assemble(ids: pa.Array, values: Mapping[str, pa.Table], entries: pa.Table, amounts: pa.Table) -> pa.Table:
    """The rows of CATALOG, from each item's first `value` for each plain column, the features and the numbers."""
    ids = ids.take(pc.sort_indices(ids))
    columns = {name: each["value"].take(pc.index_in(ids, each[ITEM])) for name, each in values.items()}
    columns["title"] = features.composed(columns["title"])
    maps = {"features": features.as_maps(ids, entries), "numbers": numbers.as_maps(ids, amounts)}
    return conformed(pa.table({ITEM: ids} | columns | maps), CATALOG)
