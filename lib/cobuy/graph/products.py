"""Which product each item id stands for: case variants merged, variants folded, non-products dropped."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cobuy import tables
from cobuy.config.modeling import GraphSettings
from cobuy.graph.features import feature_rows
from cobuy.graph.lookup import for_lookup
from cobuy.ingest.catalog.known import Catalog
from cobuy.spark import arrow
from cobuy.tables import EVENT, ITEM, PURCHASE


@dataclass(frozen=True)
class Products:
    settings: GraphSettings
    variants: pa.Array
    parents: pa.Array
    # The ids that are another's in a different case, as rows of `item_aliases`.
    spellings: pa.Table = field(default_factory=tables.ITEM_ALIASES.empty_table)

    @classmethod
    def of(cls, catalog: pa.Table, settings: GraphSettings) -> "Products":
        variants = parents = pa.array([], pa.string())
        if settings.parent_column:
            links = feature_rows(catalog, settings.parent_column, "graph.parent_column")
            variants, parents = (
                catalog[ITEM].take(links["item"]).combine_chunks(),
                links["value"].combine_chunks(),
            )
        return cls(settings, variants, parents)

    def merging_case(self, catalog: Catalog, events: DataFrame) -> "Products":
        """Ids that differ only in case and have one title become the spelling that sold most."""
        if self.settings.merge_case is not None or not (groups := case_twins(catalog)):
            return self
        twins = pa.table({ITEM: [id for group in groups for id in group]})
        theirs = events.join(F.broadcast(arrow.from_table(events.sparkSession, twins)), ITEM, "left_semi")
        counts = theirs.groupBy(ITEM).agg(F.count_if(F.col(EVENT) == PURCHASE), F.count("*")).collect()
        sold = {row[ITEM]: row[1:] for row in counts}
        rows = []
        for group in groups:
            product = max(sorted(group), key=lambda id: sold.get(id, (0, 0)))
            rows += [{ITEM: id, "product_id": product} for id in group if id != product]
        return replace(self, spellings=pa.Table.from_pylist(rows, tables.ITEM_ALIASES))

    def spelled_as_in(self, aliases: pa.Table) -> "Products":
        """With the spellings that an earlier run merged, given its `item_aliases`."""
        is_spelling = pc.equal(pc.utf8_upper(aliases[ITEM]), pc.utf8_upper(aliases["product_id"]))
        return replace(self, spellings=aliases.filter(is_spelling))

    def product_ids(self, ids: pa.Array) -> pa.Array:
        """Null for what is no product. The patterns are Python's, which Spark's own would misread."""
        spell = self._spell
        parents = spell(self.parents).take(pc.index_in(spell(ids), spell(self.variants)))
        products = pc.coalesce(parents, spell(ids))
        if not (patterns := self.settings.exclude_items):
            return products
        pairs = zip(ids.to_pylist(), products.to_pylist(), strict=True)
        is_product = [not any(p.fullmatch(id) for p in patterns for id in pair) for pair in pairs]
        return pc.if_else(pa.array(is_product, pa.bool_()), products, None)

    def aliases(self, events: DataFrame) -> pa.Table:
        """The rows of `item_aliases`: the events' ids that are not their product's."""
        if not (self.settings.merge_case or self.settings.parent_column or self.settings.exclude_items):
            return self.spellings
        found = arrow.collect(events.select(ITEM).dropna().distinct(), pa.schema({ITEM: pa.string()}))
        ids = pa.chunked_array([*found[ITEM].chunks, *self.spellings[ITEM].chunks], pa.string()).unique()
        products = self.product_ids(ids)
        return pa.table([ids, products], schema=tables.ITEM_ALIASES).filter(
            pc.not_equal(ids, products).fill_null(True)
        )

    def fold(self, catalog: pa.Table) -> pa.Table:
        """One row per product. It has all its variants' features, and is for sale if any of them is."""
        products = self.product_ids(catalog[ITEM].combine_chunks())
        catalog, products = catalog.filter(products.is_valid()), products.drop_null()
        if products.equals(catalog[ITEM].combine_chunks()):
            return catalog
        groups = defaultdict(list)
        for product, row in zip(products.to_pylist(), catalog.to_pylist(), strict=True):
            groups[product].append(row)
        return pa.Table.from_pylist(
            [_merge(product, rows) for product, rows in groups.items()], catalog.schema
        )

    def _spell(self, ids: pa.Array) -> pa.Array:
        if self.settings.merge_case:
            return pc.utf8_upper(ids)
        others, chosen = (column.combine_chunks() for column in self.spellings.columns)
        return pc.coalesce(chosen.take(pc.index_in(ids, others)), ids)


def case_twins(catalog: Catalog) -> list[set[str]]:
    """The groups of ids that differ only in case, and have one title.

    Where titles come from the log, one that an id had earlier counts too: a shop retitles only one spelling.
    """
    items = catalog.table.select([ITEM, "title"]).drop_null()
    upper = pc.utf8_upper(items[ITEM])
    counts = pc.value_counts(upper)
    items = items.filter(
        pc.is_in(upper, counts.field("values").filter(pc.greater(counts.field("counts"), 1)))
    )
    given = catalog.given.select([ITEM, "title"]).drop_null()
    from_log = items.select([ITEM]).join(given, ITEM, join_type="left anti")
    said = catalog.about_items.filter(pc.field("column") == tables.TITLE_KIND)
    said = said.join(from_log, ITEM, join_type="left semi")

    def key(id: str, title: str) -> tuple[str, ...]:
        return id.upper(), *title.upper().split()

    groups = defaultdict(set)
    for row in items.to_pylist():
        groups[key(row[ITEM], row["title"])].add(row[ITEM])
    for row in said.to_pylist():
        groups.get(key(row[ITEM], row["value"]), set()).add(row[ITEM])
    merged: dict[str, set[str]] = {}
    for group in groups.values():
        joined = group.union(*(merged.get(id, ()) for id in group))
        merged |= dict.fromkeys(joined, joined)
    return [group for id, group in sorted(merged.items()) if len(group) > 1 and id == min(group)]


def by_product(events: DataFrame, aliases: pa.Table) -> DataFrame:
    """The events of real products, under those products' ids, and those that name no item."""
    if not len(aliases):
        return events
    known = arrow.from_table(events.sparkSession, aliases).withColumn("is_alias", F.lit(True))
    marked = events.join(for_lookup(known, len(aliases)), ITEM, "left")
    kept = marked.where(F.col("is_alias").isNull() | F.col("product_id").isNotNull())
    return kept.withColumn(ITEM, F.coalesce("product_id", ITEM)).select(*events.columns)


def _merge(product: str, rows: list[dict]) -> dict:
    rows.sort(key=lambda row: (row[tables.ITEM] != product, row[tables.ITEM]))
    features = defaultdict(set)
    for row in rows:
        for column, values in row["features"] or []:
            features[column].update(values)
    # The product's own row speaks first, then the variants that can be bought.
    numbers: dict[str, float] = {}
    for row in sorted(
        rows, key=lambda row: (row[ITEM] != product, row["status"] is not None, row["in_stock"] is False)
    ):
        numbers = dict(row["numbers"] or []) | numbers
    # A variant that only the log names says nothing of whether its product is for sale.
    statuses = [row["status"] for row in rows if row["listed"] or row["status"]]
    own_status = rows[0]["status"] if rows[0][ITEM] == product else None
    return {
        ITEM: product,
        "title": next((row["title"] for row in rows if row["title"]), None),
        "in_stock": max((row["in_stock"] for row in rows if row["in_stock"] is not None), default=None),
        "features": [(column, sorted(values)) for column, values in sorted(features.items())],
        "numbers": sorted(numbers.items()) or None,
        "vector": next((row["vector"] for row in rows if row["vector"]), None),
        "status": own_status or (statuses[0] if statuses and all(statuses) else None),
        "listed": any(row["listed"] for row in rows),
    }
