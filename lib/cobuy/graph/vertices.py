"""The users and items of a log: their degrees, the items' sales, and dense numbers for the users."""

import pyarrow as pa
from graphframes import GraphFrame
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from cobuy import tables
from cobuy.graph import kinds
from cobuy.graph.edges import is_among
from cobuy.graph.log import Log
from cobuy.tables import EVENT, ITEM, RATING, TIME, USER

_SALES = ("buyers", "users", "guest_orders", "orders", "repeat_buyers")
_TIMES = ("first_sale", "last_sale", "first_seen", "last_seen")
TALLIES = ("fully_returned", "partly_returned", "rated", *kinds.BITS)  # only their totals are kept
ITEM_STATS = pa.schema(
    {ITEM: pa.string()}
    | dict.fromkeys((*_SALES, *TALLIES), pa.int64())
    | dict.fromkeys(_TIMES, pa.timestamp("us", "UTC"))
)
_USERS_PER_RANGE = 2_000_000


def bipartite(log: Log, interactions: DataFrame, among: int = kinds.ANY) -> GraphFrame:
    """The graph on the shop's own ids, with one edge from a user to each item that they have so met."""
    edges = interactions.where(is_among(F.col("kind"), among)).select(
        F.col(USER).alias("src"), F.col(ITEM).alias("dst")
    )
    edges = edges.distinct() if len(log.survey.types) > 1 else edges
    return GraphFrame(edges.select(F.explode(F.array("src", "dst")).alias("id")).distinct(), edges)


def item_stats(log: Log, interactions: DataFrame, guest_lines: DataFrame | None) -> DataFrame:
    """The columns of ITEM_STATS for each item that a customer met or a guest ordered. A count may be null."""
    event, kind = F.col(EVENT), F.col("kind")
    orders = F.when(kind == kinds.PURCHASE, F.col("weight"))
    by_item = log.pooled(interactions).groupBy(ITEM)
    stats = by_item.agg(
        F.sum(orders).alias("orders"),
        F.count_if(orders > 1).alias("repeat_buyers"),
        F.min(F.when(event == kinds.PURCHASE, F.col("first_at"))).alias("first_sale"),
        F.max(F.when(event == kinds.PURCHASE, F.col("last_at"))).alias("last_sale"),
        F.min(F.when(event != kinds.RETURN, F.col("first_at"))).alias("first_seen"),
        F.max(F.when(event != kinds.RETURN, F.col("last_at"))).alias("last_seen"),
        F.count_if(kind.isNull() & (event == kinds.PURCHASE)).alias("fully_returned"),
        F.count_if(kind.isNull() & (event == kinds.RETURN)).alias("partly_returned"),
        F.count_if(kind.isNotNull() & F.col(RATING).isNotNull()).alias("rated"),
        *(F.count_if(kind == bit).alias(name) for name, bit in kinds.BITS.items()),
    )
    degrees = bipartite(log, interactions, kinds.INTEREST).inDegrees.toDF(ITEM, "users")
    stats = stats.join(degrees, ITEM, "left").withColumn("buyers", F.col(tables.PURCHASES))
    if guest_lines is None:
        return stats.withColumn("guest_orders", F.lit(0))
    by_guests = guest_lines.groupBy(ITEM).agg(
        F.count("*").alias("guest_orders"), F.min(TIME).alias("first_at"), F.max(TIME).alias("last_at")
    )
    return stats.join(by_guests, ITEM, "full").withColumns(
        {name: F.least(name, "first_at") for name in ("first_sale", "first_seen")}
        | {name: F.greatest(name, "last_at") for name in ("last_sale", "last_seen")}
    )


def user_degrees(log: Log, interactions: DataFrame, more_users: DataFrame | None) -> DataFrame:
    """(key, degree) for each user, whose degree is their number of items."""
    degrees = bipartite(log, interactions).outDegrees.toDF("key", "degree")
    return degrees if more_users is None else degrees.join(more_users.toDF("key"), "key", "full").fillna(0)


def with_ids(
    rows: DataFrame, vertices: DataFrame, kind: str, key: str, name: str, how: str = "inner"
) -> DataFrame:
    """The rows, with the id of the vertex whose key is in the column `key` as the column `name`."""
    ids = vertices.where(F.col("kind") == kind).select(F.col("key").alias(key), F.col("id").alias(name))
    return rows.join(ids, key, how)


def numbered(users: DataFrame, count: int, first: int) -> DataFrame:
    """The users with an `id`, from `first` up in the order of their keys. No task sorts more than a range."""
    ranges = -(-count // _USERS_PER_RANGE)
    part, offsets = F.lit(0), [first]
    if ranges > 1:
        sample = sorted(row.key for row in users.sample(min(1.0, 200 * ranges / count), seed=0).collect())
        cuts = [sample[len(sample) * place // ranges] for place in range(1, ranges)]
        part = F.size(F.filter(F.lit(cuts), lambda cut: cut <= F.col("key")))
        sizes = {row[0]: row[1] for row in users.groupBy(part).count().collect()}
        for place in range(ranges - 1):
            offsets.append(offsets[-1] + sizes.get(place, 0))
    place_in_range = F.row_number().over(Window.partitionBy("range").orderBy("key")) - 1
    offset = F.lit(offsets).cast("array<long>")[F.col("range")]
    return users.withColumn("range", part).withColumn("id", offset + place_in_range).drop("range")
