"""What is known of the items: the shop's catalogs so far, with their gaps filled from the log."""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from cobuy.config import Settings
from cobuy.ingest.catalog import described, features
from cobuy.ingest.catalog.build import assemble, values_of
from cobuy.ingest.catalog.features import ENTRIES, entries_of
from cobuy.ingest.cleaning.values import whole
from cobuy.ingest.layouts.names import FEATURE
from cobuy.ingest.readers.nested import map_entries
from cobuy.tables import CATALOG, ITEM, TITLE_KIND

# An item that is not `listed` exists only through its events, so a graph of an earlier period lacks it.
GIVEN = CATALOG.append(pa.field("listed", pa.bool_()))


@dataclass(frozen=True)
class Catalog:
    given: pa.Table
    about_items: pa.Table  # what the log says
    settings: Settings
    cutoff: int | None = None  # only what the log had said by then counts

    @cached_property
    def table(self) -> pa.Table:
        """With the columns of GIVEN."""
        if not len(self.about_items):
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
    """The catalog after a newer file. One with nothing but stock changes nothing but stock.

    An item that a fuller file lacks keeps its title and features, and stays out of stock if it was, so that
    the rules still hold for it.
    """
    newer = newer.append_column("listed", pa.repeat(True, len(newer)))
    is_stock_only = newer["title"].null_count == len(newer) and not count_featured(newer)
    if is_stock_only and len(earlier):
        stock = newer["in_stock"].take(pc.index_in(earlier[ITEM], whole(newer[ITEM])))
        kept = earlier.set_column(2, "in_stock", pc.coalesce(stock, earlier["in_stock"]))
        return pa.concat_tables([kept, _lacking(newer, earlier)])
    left = _lacking(earlier, newer)
    left = left.set_column(2, "in_stock", pc.if_else(left["in_stock"], pa.scalar(None, pa.bool_()), False))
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
    extra = said.filter(pc.not_equal(said["column"], TITLE_KIND))
    extra = extra.set_column(1, "column", pc.utf8_slice_codeunits(extra["column"], len(FEATURE)))
    extra = features.split(extra, settings).join(
        given.select([ITEM, "column"]), [ITEM, "column"], join_type="left anti"
    )
    titles = items.select([ITEM, "title"]).rename_columns([ITEM, "value"]).drop_null()
    from_log = values_of(said, TITLE_KIND)
    from_log = from_log.filter(pc.invert(pc.is_in(from_log[ITEM], titles[ITEM])))
    return assemble(
        pa.concat_arrays([whole(items[ITEM]), whole(said[ITEM])]).unique(),
        pa.concat_tables([titles, from_log]),
        items.select([ITEM, "in_stock"]).rename_columns([ITEM, "value"]),
        features.limit(features.in_order(pa.concat_tables([given, extra])), settings.catalog.max_features),
    )
