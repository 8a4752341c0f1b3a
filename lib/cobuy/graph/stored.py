"""The published graph as a GraphFrame, for the user's own queries."""

from graphframes import GraphFrame
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cobuy import tables
from cobuy.graph.identity import by_person
from cobuy.graph.vertices import with_ids
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.frames import read_table
from cobuy.store.location import Location


def served_graph(spark: SparkSession, out: Location, neighbors: bool, purchases: bool) -> GraphFrame:
    run = runs.served(out)

    def read(name: str) -> DataFrame:
        return read_table(spark, Table(out, name), run.versions[name])

    vertices, edges = read("vertices"), read("edges")
    if purchases:
        events = read("events")
        if "user_aliases" in run.versions:
            events = by_person(events, read("user_aliases"))
        edges = _one_per_purchase(vertices, edges, events, read("item_aliases"))
    if neighbors:
        edges = edges.unionByName(_similar(vertices, read("similar_items")), allowMissingColumns=True)
    return GraphFrame(vertices, edges)


def _similar(vertices: DataFrame, similar_items: DataFrame) -> DataFrame:
    pairs = similar_items.where(F.col("relation") == tables.ALSO_BOUGHT)
    pairs = with_ids(pairs, vertices, tables.ITEM_KIND, tables.ITEM, "src")
    pairs = with_ids(pairs, vertices, tables.ITEM_KIND, "similar_item_id", "dst")
    kind = F.lit(tables.SIMILAR).alias("relationship")
    return pairs.select("src", "dst", kind, F.col("score").alias("weight"), "cooccurrences")


def _one_per_purchase(
    vertices: DataFrame, edges: DataFrame, events: DataFrame, aliases: DataFrame
) -> DataFrame:
    """Each purchase behind a PURCHASES edge, so that returns and the run's period are respected."""
    bought = events.where(F.col(tables.EVENT) == tables.PURCHASE).join(aliases, tables.ITEM, "left")
    bought = bought.select(
        tables.USER,
        F.coalesce("product_id", tables.ITEM).alias(tables.ITEM),
        tables.TIME,
        tables.BASKET,
        tables.QUANTITY,
    )
    bought = with_ids(bought, vertices, tables.USER_KIND, tables.USER, "src")
    bought = with_ids(bought, vertices, tables.ITEM_KIND, tables.ITEM, "dst")
    is_purchase = F.col("relationship") == tables.PURCHASES
    in_period = F.coalesce(F.col(tables.TIME).between(F.col("first_at"), F.col("last_at")), F.lit(True))
    each = edges.where(is_purchase).join(bought, ["src", "dst"], "inner").where(in_period)
    each = each.drop(tables.USER, tables.ITEM).withColumns(
        {"weight": F.lit(1.0), "first_at": F.col(tables.TIME), "last_at": F.col(tables.TIME)}
    )
    return each.unionByName(edges.where(~is_purchase), allowMissingColumns=True)
