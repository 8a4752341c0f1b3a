"""What is known of the items: the shop's catalogs so far, with their gaps filled from the log."""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from cobuy.config import Settings
from cobuy.ingest.catalog import described, features, numbers
from cobuy.ingest.catalog.build import assemble
from cobuy.ingest.catalog.features import ENTRIES, entries_of, values_of
from cobuy.ingest.cleaning.values import whole
from cobuy.ingest.layouts.names import FEATURE
from cobuy.ingest.readers.nested import map_entries
from cobuy.tables import CATALOG, ITEM, TITLE_KIND

# An item that is not `listed` exists only through its events, so a graph of an earlier period lacks it.
GIVEN = CATALOG.append(pa.field("listed", pa.bool_()))
_PLAIN = ("in_stock", "vector", "status")  # what only a catalog says


@dataclass(frozen=True)
class Catalog:
    given: pa.Table
    about_items: pa.Table  # what the log says
    settings: Settings
    cutoff: int | None = None  # only what the log had said by then counts

    @cached_property
    def table(self) -> pa.Table:
        """With the columns of GIVEN."""
        if not len(self.about_items) and all(self.given["listed"].to_pylist()):
            return self.given
        if self.cutoff is None:
            said = described.latest(self.about_items)
        else:  # which value came last before the cutoff is not kept, but which came first is
            said = described.earliest(self.about_items).filter(pc.field("since") < self.cutoff)
        known = _filled(self.given, said.select(ENTRIES.names), self.settings)
        return known.append_column(
            "listed", pc.is_in(known[ITEM], whole(self.given[ITEM].filter(self.given["listed"])))
        )


def updated(earlier: pa.Table, newer: pa.Table) -> pa.Table:
    """The catalog after a newer file. One without titles and features changes only what it states.

    An item that a fuller file lacks keeps its title and features, and stays out of stock if it was, so that
    the rules still hold for it.
    """
    newer = newer.append_column("listed", pa.repeat(True, len(newer)))
    is_stock_only = newer["title"].null_count == len(newer) and not count_featured(newer)
    if is_stock_only and len(earlier):
        kept, places = earlier, pc.index_in(earlier[ITEM], whole(newer[ITEM]))
        columns = {name: pc.coalesce(newer[name].take(places), earlier[name]) for name in _PLAIN}
        amounts = numbers.overlaid(numbers.numbers_of(newer), numbers.numbers_of(earlier))
        for name, column in (columns | {"numbers": numbers.as_maps(whole(earlier[ITEM]), amounts)}).items():
            kept = kept.set_column(GIVEN.names.index(name), name, column)
        numbers.check_lengths("this catalog and the earlier one", kept["vector"])
        return pa.concat_tables([kept, _lacking(newer, earlier)])
    left = _lacking(earlier, newer)
    left = left.set_column(2, "in_stock", pc.if_else(left["in_stock"], pa.scalar(None, pa.bool_()), False))
    if newer["vector"].null_count < len(newer):  # the earlier vectors may be another model's
        left = left.set_column(GIVEN.names.index("vector"), "vector", pa.nulls(len(left), numbers.VECTOR))
    return pa.concat_tables([newer, left.set_column(len(CATALOG), "listed", pa.repeat(False, len(left)))])


def rebased(own: pa.Table, base: pa.Table, newer: pa.Table) -> pa.Table:
    """`own`, with every value that has changed from `base` to `newer`."""
    rows, before = ({row[ITEM]: row for row in table.to_pylist()} for table in (own, base))
    for row in newer.to_pylist():
        changes = {name: value for name, value in row.items() if value != before.get(row[ITEM], {}).get(name)}
        if changes:
            rows[row[ITEM]] = rows.get(row[ITEM], row) | changes
    return pa.Table.from_pylist(list(rows.values()), GIVEN)


def count_featured(items: pa.Table) -> int:
    return len(pc.unique(pc.list_parent_indices(map_entries(whole(items["features"])))))


def _lacking(items: pa.Table, others: pa.Table) -> pa.Table:
    return items.filter(pc.invert(pc.is_in(items[ITEM], whole(others[ITEM]))))


def _filled(items: pa.Table, said: pa.Table, settings: Settings) -> pa.Table:
    given = entries_of(whole(items[ITEM]), "", whole(items["features"]))
    extra = said.filter(pc.starts_with(said["column"], FEATURE))
    extra = extra.set_column(1, "column", pc.utf8_slice_codeunits(extra["column"], len(FEATURE)))
    extra = features.split(extra, settings).join(
        given.select([ITEM, "column"]), [ITEM, "column"], join_type="left anti"
    )
    entries = features.in_order(features.with_one_spelling(pa.concat_tables([given, extra]), settings))
    values = {name: items.select([ITEM, name]).rename_columns([ITEM, "value"]) for name in ("title", *_PLAIN)}
    values["title"] = pa.concat_tables([values["title"].drop_null(), values_of(said, [TITLE_KIND])])
    prices = values_of(said, ["price"])
    prices = numbers.named_numbers(prices, "price", prices["value"].cast(pa.float64()))
    return assemble(
        pa.concat_arrays([whole(items[ITEM]), whole(said[ITEM])]).unique(),
        values,
        features.limit(entries, settings.catalog.max_features),
        numbers.overlaid(numbers.numbers_of(items), prices),
    )
