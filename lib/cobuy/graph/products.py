"""Which product each item id stands for: case variants merged, variants folded, non-products dropped."""

from collections import defaultdict
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cobuy import tables
from cobuy.config.modeling import GraphSettings
from cobuy.graph.features import feature_rows
from cobuy.spark import arrow
from cobuy.tables import ITEM


@dataclass(frozen=True)
class Products:
    settings: GraphSettings
    variants: pa.Array
    parents: pa.Array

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

    def product_ids(self, ids: pa.Array) -> pa.Array:
        """Null for what is no product. The patterns are Python's, which Spark's own would misread."""
        spell = pc.utf8_upper if self.settings.merge_case else lambda text: text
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
            return tables.ITEM_ALIASES.empty_table()
        ids = arrow.collect(events.select(ITEM).distinct(), pa.schema({ITEM: pa.string()}))[
            ITEM
        ].combine_chunks()
        products = self.product_ids(ids)
        return pa.table([ids, products], schema=tables.ITEM_ALIASES).filter(
            pc.not_equal(ids, products).fill_null(True)
        )

    def fold(self, catalog: pa.Table) -> pa.Table:
        """One row per product. It has all its variants' features, and is in stock if any of them is."""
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


def by_product(events: DataFrame, aliases: pa.Table) -> DataFrame:
    """The events of real products, under those products' ids."""
    if not len(aliases):
        return events
    known = arrow.from_table(events.sparkSession, aliases).withColumn("is_alias", F.lit(True))
    product = F.when(F.col("is_alias"), F.col("product_id")).otherwise(F.col(ITEM))
    renamed = events.join(F.broadcast(known), ITEM, "left").withColumn(ITEM, product)
    return renamed.where(F.col(ITEM).isNotNull()).select(*events.columns)


def _merge(product: str, rows: list[dict]) -> dict:
    rows.sort(key=lambda row: (row[tables.ITEM] != product, row[tables.ITEM]))
    features = defaultdict(set)
    for row in rows:
        for column, values in row["features"] or []:
            features[column].update(values)
    return rows[0] | {
        tables.ITEM: product,
        "title": next((row["title"] for row in rows if row["title"]), None),
        "in_stock": max((row["in_stock"] for row in rows if row["in_stock"] is not None), default=None),
        "listed": any(row["listed"] for row in rows),
        "features": [(column, sorted(values)) for column, values in sorted(features.items())],
    }
