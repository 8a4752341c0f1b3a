"""From events to edges between users and items: orders counted, returns netted and low ratings set apart."""

from graphframes import GraphFrame
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from cobuy import tables
from cobuy.graph import kinds
from cobuy.graph.log import Log
from cobuy.graph.lookup import for_lookup
from cobuy.graph.returns import LINE, PAIR, net_pairs
from cobuy.graph.timeline import MOST_EVENTS
from cobuy.spark.steps import cached
from cobuy.tables import BASKET, EVENT, PURCHASE, RATING, RELATIONSHIP, RETURN, TIME, USER

BETWEEN = "between"  # the seconds of an edge's events between its first and last. It is not published.
_KINDS = {PURCHASE: kinds.PURCHASE, tables.CART: kinds.CART, tables.VIEW: kinds.VIEW, RETURN: kinds.RETURN}


def interactions(log: Log, partitions: int) -> DataFrame:
    """One row per user, item and `event` type, with the `kind` of edge that it stands for. Both are `kinds`.

    `kind` is null on a purchase that was fully returned, and on a return that left some of its purchase.
    """
    event = F.coalesce(
        *(F.when(F.col(EVENT) == name, kind) for name, kind in _KINDS.items()), F.lit(kinds.TOUCH)
    )
    dated = log.events.where(F.col(USER).isNotNull()).withColumn(TIME, log.survey.plausible_time())
    netted = cached(net_pairs(dated)) if log.survey.types[RETURN] else None
    if netted is not None and BASKET in log.survey.filled:
        dated = _without_void_orders(dated, netted, log.survey.types[RETURN])
    events = dated.withColumn(EVENT, event.cast("byte"))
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
            _between(log).alias(BETWEEN),
            F.max(log.survey.earlier_time()).alias("earlier_at"),
            (latest_rating if RATING in log.survey.filled else F.lit(None)).cast("double").alias(RATING),
        )
    )
    if netted is not None:
        totals = totals.join(for_lookup(netted.drop("has_order"), log.survey.types[RETURN]), PAIR, "left")
    else:
        totals = totals.withColumns(
            {"returned": F.lit(False), "void_orders": F.lit(None).cast("array<string>")}
        )
    return totals.withColumn("kind", _kind(log.liked_from)).drop("returned")


def _without_void_orders(events: DataFrame, netted: DataFrame, returns: int) -> DataFrame:
    """An order that was canceled or refunded adds neither weight nor a time to the user's other orders."""
    void = netted.where("has_order").select(
        *PAIR, F.explode("void_orders").alias(BASKET), F.lit(PURCHASE).alias(EVENT)
    )
    return events.join(for_lookup(void, returns), [*LINE, EVENT], "left_anti")


def order_key() -> Column:
    """What tells a user's orders apart: the basket or, without one, the time."""
    return F.xxhash64(BASKET, F.when(F.col(BASKET).isNull(), F.col(TIME)))


def _weight(log: Log) -> Column:
    """A purchase weighs its orders. Any other event counts once."""
    if not (log.survey.filled or log.survey.strays or len(log.aliases) or log.user_aliases is not None):
        return F.count("*")  # stored events are distinct, and these can differ in nothing but their times
    is_purchase = F.col(EVENT) == kinds.PURCHASE
    return F.count_distinct(F.when(is_purchase, order_key())) + F.count_if(~is_purchase)


def _between(log: Log) -> Column:
    if not log.survey.days:
        return F.lit(None).cast("array<long>")
    latest_first = F.sort_array(F.collect_set(F.unix_seconds(TIME)), asc=False)
    count = F.least(F.size(latest_first), F.lit(MOST_EVENTS)) - 2
    return F.when(count > 0, F.slice(latest_first, 2, count))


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


def with_liked(graph: GraphFrame, first_user: int, max_items: int, rejections: int) -> DataFrame:
    """The users' edges, with their `kind`, `liked` on those that models may learn from, and `crawler`.

    A user likes what they bought, carted or viewed, unless they returned or disliked it, or are a crawler.
    `rejections` is about how many edges are returns and dislikes.
    """
    kind = F.coalesce(*(F.when(F.col(RELATIONSHIP) == name, bit) for name, bit in kinds.BITS.items()))
    edges = graph.edges.where(F.col("src") >= first_user)
    rejected = edges.where(F.col(RELATIONSHIP).isin(*tables.REJECTIONS)).select("src", "dst").distinct()
    crawlers = graph.vertices.where((F.col("id") >= first_user) & (F.col("degree") > max_items))
    marked = (
        edges.withColumn("kind", kind.cast("byte"))
        .join(for_lookup(rejected.withColumn("rejected", F.lit(True)), rejections), ["src", "dst"], "left")
        .join(
            F.broadcast(crawlers.select(F.col("id").alias("src"), F.lit(True).alias("crawler"))),
            "src",
            "left",
        )
        .fillna(False, ["rejected", "crawler"])
    )
    liked = is_among(F.col("kind"), kinds.INTEREST) & ~F.col("rejected") & ~F.col("crawler")
    return marked.withColumn("liked", liked).drop("rejected")
