"""From events to edges between users and items: orders counted, returns netted and low ratings set apart."""

from graphframes import GraphFrame
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from cobuy import tables
from cobuy.graph.log import Log
from cobuy.tables import BASKET, EVENT, ITEM, PURCHASE, QUANTITY, RATING, RELATIONSHIP, RETURN, TIME, USER

PAIR = [USER, ITEM]


def interactions(log: Log, partitions: int) -> DataFrame:
    """One row per user, item and event type, with the `relationship` that it stands for.

    That is null on a purchase that was fully returned, and on a return that left some of its purchase.
    """
    events = log.events.where(F.col(USER).isNotNull()).withColumn(TIME, log.survey.plausible_time())
    is_rated = RATING in log.survey.filled
    latest_rating = F.max(F.when(F.col(RATING).isNotNull(), F.struct(TIME, RATING)))[RATING]
    # By ranges, so that the steps within a user share this shuffle and a user's edges lie together.
    totals = (
        events.repartitionByRange(partitions, USER)
        .groupBy(*PAIR, EVENT)
        .agg(
            _weight(log).cast("double").alias("weight"),
            F.min(TIME).alias("first_at"),
            F.max(TIME).alias("last_at"),
            (latest_rating if is_rated else F.lit(None)).cast("double").alias(RATING),
        )
    )
    if log.survey.types[RETURN]:
        totals = totals.join(_fully_returned(events), PAIR, "left")
    else:
        totals = totals.withColumn("returned", F.lit(False))
    return totals.withColumn(RELATIONSHIP, _relationship(log.liked_from)).drop("returned")


def _weight(log: Log) -> Column:
    """A purchase weighs its orders: its baskets or, without one, its times. Any other event counts once."""
    if not (log.survey.filled or log.survey.strays or log.products.merges_ids):
        return F.count("*")  # stored events are distinct, and these can differ in nothing but their times
    is_purchase = F.col(EVENT) == PURCHASE
    order = F.when(is_purchase, F.xxhash64(BASKET, F.when(F.col(BASKET).isNull(), F.col(TIME))))
    return F.count_distinct(order) + F.count_if(~is_purchase)


def _fully_returned(events: DataFrame) -> DataFrame:
    """The pairs in which the user holds nothing after their returns. A return cancels only earlier purchases."""
    is_return, units = F.col(EVENT) == RETURN, F.abs(F.coalesce(QUANTITY, F.lit(1.0)))
    trades = events.where(F.col(EVENT).isin(PURCHASE, RETURN)).join(
        events.where(is_return), PAIR, "left_semi"
    )
    # Without a time, a purchase comes first and a return last. Events of one moment are netted together.
    latest_first = Window.partitionBy(*PAIR).orderBy(F.desc(is_return & F.col(TIME).isNull()), F.desc(TIME))
    balances = trades.withColumn(
        "net_since", F.sum(F.when(is_return, -units).otherwise(units)).over(latest_first)
    )
    held = balances.groupBy(*PAIR).agg(F.max("net_since").alias("units"))
    # Weights such as 0.1 + 0.2 - 0.3 do not cancel exactly.
    return held.where(F.col("units") <= 1e-9).select(*PAIR, F.lit(True).alias("returned"))


def _relationship(liked_from: float) -> Column:
    event, returned = F.col(EVENT), F.coalesce("returned", F.lit(False))
    interest = (
        F.when((event == PURCHASE) & ~returned, tables.PURCHASES)
        .when(event == tables.CART, tables.CARTS)
        .when(event == tables.VIEW, tables.VIEWS)
    )
    return (
        F.when(interest.isNotNull() & (F.col(RATING) < liked_from), tables.DISLIKES)
        .when(event == RETURN, F.when(returned, tables.RETURNS))
        .when(event.isin(PURCHASE, tables.CART, tables.VIEW), interest)
        .otherwise(tables.TOUCHES)
    )


def rejected(edges: DataFrame, pair: list[str]) -> DataFrame:
    """The pairs of a user and an item that they returned or rated low."""
    return edges.where(F.col(RELATIONSHIP).isin(*tables.REJECTIONS)).select(*pair).distinct()


def with_liked(graph: GraphFrame, first_user: int, max_items: int) -> DataFrame:
    """The users' edges, with `liked` true on those that models may learn from, and `crawler`.

    A user likes what they bought, carted or viewed, unless they returned or disliked it, or are a crawler.
    """
    edges = graph.edges.where(F.col("src") >= first_user)
    crawlers = graph.vertices.where((F.col("id") >= first_user) & (F.col("degree") > max_items))
    marked = edges.join(
        rejected(edges, ["src", "dst"]).withColumn("rejected", F.lit(True)), ["src", "dst"], "left"
    ).join(
        F.broadcast(crawlers.select(F.col("id").alias("src"), F.lit(True).alias("crawler"))), "src", "left"
    )
    liked = (
        F.col(RELATIONSHIP).isin(*tables.INTERESTS) & F.col("rejected").isNull() & F.col("crawler").isNull()
    )
    return marked.select(*edges.columns, liked.alias("liked"), F.col("crawler").isNotNull().alias("crawler"))


def basket_lines(log: Log, interactions: DataFrame) -> DataFrame:
    """(basket, item_id) for each purchase in a basket that stands, guests' included."""
    lines = log.events.where((F.col(EVENT) == PURCHASE) & F.col(BASKET).isNotNull())
    standing = lines.join(rejected(interactions, PAIR), PAIR, "left_anti")
    # Two customers' baskets are never one, even where a shop numbers each customer's orders from 1.
    return standing.select(F.xxhash64(F.coalesce(USER, F.lit("")), BASKET).alias("basket"), ITEM)
