"""From events to edges between users and items: orders counted, returns netted and low ratings set apart."""

from graphframes import GraphFrame
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from cobuy import tables
from cobuy.graph import kinds
from cobuy.graph.log import Log
from cobuy.tables import BASKET, EVENT, ITEM, PURCHASE, QUANTITY, RATING, RELATIONSHIP, RETURN, TIME, USER

PAIR = [USER, ITEM]
_KINDS = {PURCHASE: kinds.PURCHASE, tables.CART: kinds.CART, tables.VIEW: kinds.VIEW, RETURN: kinds.RETURN}


def interactions(log: Log, partitions: int) -> DataFrame:
    """One row per user, item and `event` type, with the `kind` of edge that it stands for. Both are `kinds`.

    `kind` is null on a purchase that was fully returned, and on a return that left some of its purchase.
    """
    event = F.coalesce(
        *(F.when(F.col(EVENT) == name, kind) for name, kind in _KINDS.items()), F.lit(kinds.TOUCH)
    )
    events = log.events.where(F.col(USER).isNotNull())
    events = events.withColumns({TIME: log.survey.plausible_time(), EVENT: event.cast("byte")})
    latest_rating = F.max(F.when(F.col(RATING).isNotNull(), F.struct(TIME, RATING)))[RATING]
    # Every later step within one user shares this shuffle, and a user's edges lie together for look-ups.
    totals = (
        events.repartition(partitions, USER)
        .sortWithinPartitions(*PAIR, EVENT)
        .groupBy(*PAIR, EVENT)
        .agg(
            _weight(log).alias("weight"),
            F.min(TIME).alias("first_at"),
            F.max(TIME).alias("last_at"),
            (latest_rating if RATING in log.survey.filled else F.lit(None)).cast("double").alias(RATING),
        )
    )
    if log.survey.types[RETURN]:
        totals = totals.join(_fully_returned(events), PAIR, "left")
    else:
        totals = totals.withColumn("returned", F.lit(False))
    return totals.withColumn("kind", _kind(log.liked_from)).drop("returned")


def _weight(log: Log) -> Column:
    """A purchase weighs its orders: its baskets or, without one, its times. Any other event counts once."""
    if not (log.survey.filled or log.survey.strays or len(log.aliases)):
        return F.count("*")  # stored events are distinct, and these can differ in nothing but their times
    is_purchase = F.col(EVENT) == kinds.PURCHASE
    order = F.when(is_purchase, F.xxhash64(BASKET, F.when(F.col(BASKET).isNull(), F.col(TIME))))
    return F.count_distinct(order) + F.count_if(~is_purchase)


def _fully_returned(events: DataFrame) -> DataFrame:
    """The pairs in which the user holds nothing after their returns. A return cancels only earlier purchases."""
    is_return, units = F.col(EVENT) == kinds.RETURN, F.abs(F.coalesce(QUANTITY, F.lit(1.0)))
    trades = events.where(is_return | (F.col(EVENT) == kinds.PURCHASE)).join(
        events.where(is_return), PAIR, "left_semi"
    )
    # Without a time, a purchase comes first and a return last. Events of one moment are netted together.
    latest_first = Window.partitionBy(*PAIR).orderBy(F.desc(is_return & F.col(TIME).isNull()), F.desc(TIME))
    net_since = F.sum(F.when(is_return, -units).otherwise(units)).over(latest_first)
    # A user still holds the most that they have gained, net, since any moment.
    held = trades.withColumn("net_since", net_since).groupBy(*PAIR).agg(F.max("net_since").alias("units"))
    # Weights such as 0.1 + 0.2 - 0.3 do not cancel exactly.
    return held.where(F.col("units") <= 1e-9).select(*PAIR, F.lit(True).alias("returned"))


def _kind(liked_from: float) -> Column:
    event, returned = F.col(EVENT), F.coalesce("returned", F.lit(False))
    return (
        F.when((event == kinds.PURCHASE) & returned, None)
        .when((event == kinds.RETURN) & ~returned, None)
        .when(is_among(event, kinds.INTEREST) & (F.col(RATING) < liked_from), kinds.DISLIKE)
        .otherwise(event)
        .cast("byte")
    )


def is_among(kind: Column, mask: int) -> Column:
    return kind.bitwiseAND(mask) > 0


def relationship_of(kind: Column) -> Column:
    return F.coalesce(*(F.when(kind == bit, name) for name, bit in kinds.BITS.items()))


def with_liked(graph: GraphFrame, first_user: int, max_items: int) -> DataFrame:
    """The users' edges, with their `kind`, `liked` on those that models may learn from, and `crawler`.

    A user likes what they bought, carted or viewed, unless they returned or disliked it, or are a crawler.
    """
    kind = F.coalesce(*(F.when(F.col(RELATIONSHIP) == name, bit) for name, bit in kinds.BITS.items()))
    edges = graph.edges.where(F.col("src") >= first_user)
    rejections = edges.where(F.col(RELATIONSHIP).isin(*tables.REJECTIONS)).select("src", "dst").distinct()
    crawlers = graph.vertices.where((F.col("id") >= first_user) & (F.col("degree") > max_items))
    marked = (
        edges.withColumn("kind", kind.cast("byte"))
        .join(rejections.withColumn("rejected", F.lit(True)), ["src", "dst"], "left")
        .join(
            F.broadcast(crawlers.select(F.col("id").alias("src"), F.lit(True).alias("crawler"))),
            "src",
            "left",
        )
        .fillna(False, ["rejected", "crawler"])
    )
    liked = is_among(F.col("kind"), kinds.INTEREST) & ~F.col("rejected") & ~F.col("crawler")
    return marked.withColumn("liked", liked).drop("rejected")


def basket_lines(log: Log, interactions: DataFrame) -> DataFrame:
    """(basket, item_id) for each purchase in a basket that stands, guests' included."""
    lines = log.events.where((F.col(EVENT) == PURCHASE) & F.col(BASKET).isNotNull())
    standing = lines.join(interactions.where(is_among(F.col("kind"), kinds.REJECTION)), PAIR, "left_anti")
    # Two customers' baskets are never one, even where a shop numbers each customer's orders from 1.
    return standing.select(F.xxhash64(F.coalesce(USER, F.lit("")), BASKET).alias("basket"), ITEM)
