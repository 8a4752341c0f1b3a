"""What is left of purchases after returns, refunds and canceled orders."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from cobuy.tables import BASKET, EVENT, ITEM, PURCHASE, QUANTITY, RETURN, TIME, USER

PAIR = [USER, ITEM]
LINE = [USER, ITEM, BASKET]
_NOTHING = 1e-9  # weights such as 0.1 + 0.2 - 0.3 do not cancel exactly


def _is_return() -> Column:
    return F.col(EVENT) == RETURN


def _trades(events: DataFrame) -> DataFrame:
    """Purchases and returns, with their `units`, which are below zero on a return.

    An order's lines add up, but the same units at a later time were sent again, as by a page reload.
    """
    trades = events.where(F.col(EVENT).isin(PURCHASE, RETURN))
    at_each_time = trades.groupBy(*LINE, EVENT, TIME).agg(
        F.sum(F.abs(F.coalesce(QUANTITY, F.lit(1.0)))).alias("units")
    )
    moment = F.when(_is_return() | F.col(BASKET).isNull(), F.col(TIME))
    once = at_each_time.groupBy(*LINE, EVENT, moment).agg(
        F.min(TIME).alias(TIME), F.sum_distinct("units").alias("units")
    )
    return once.select(
        *LINE, EVENT, TIME, (F.when(_is_return(), -1).otherwise(1) * F.col("units")).alias("units")
    )


def standing_lines(events: DataFrame) -> DataFrame:
    """One row per user, item and order, with its time and the `units` that no return of that order undid."""
    lines = _trades(events.where(F.col(BASKET).isNotNull())).groupBy(*LINE)
    netted = lines.agg(F.min(F.when(~_is_return(), F.col(TIME))).alias(TIME), F.sum("units").alias("units"))
    return netted.where(F.col("units") > _NOTHING)


def net_pairs(events: DataFrame) -> DataFrame:
    """For each user and item with a return: whether all was `returned`, and the `void_orders` that it undid.

    `has_order` says whether any other order is left. A return cancels only earlier purchases.
    """
    with_returns = events.join(events.where(_is_return()), PAIR, "left_semi").repartition(*PAIR)
    # Without a time, a purchase comes first and a return last. Events of one moment are netted together.
    latest_first = Window.partitionBy(*PAIR).orderBy(
        F.desc(_is_return() & F.col(TIME).isNull()), F.desc(TIME)
    )
    balances = _trades(with_returns).withColumns(
        {
            "net_since": F.sum("units").over(latest_first),
            "net_of_order": F.sum("units").over(Window.partitionBy(*LINE)),
        }
    )
    is_void = ~_is_return() & F.col(BASKET).isNotNull() & (F.col("net_of_order") <= _NOTHING)
    return balances.groupBy(*PAIR).agg(
        # A user still holds the most that they have gained, net, since any moment.
        (F.max("net_since") <= _NOTHING).alias("returned"),
        F.collect_set(F.when(is_void, F.col(BASKET))).alias("void_orders"),
        F.bool_or(~_is_return() & ~is_void).alias("has_order"),
    )


def itemize_refunds(events: DataFrame) -> DataFrame:
    """The events that name an item, and a return of each line of an order that was refunded as a whole."""
    itemized = events.where(F.col(ITEM).isNotNull())
    refunds = events.where(F.col(ITEM).isNull() & _is_return()).select(
        BASKET, F.col(USER).alias("refunded_to"), F.col(TIME).alias("refunded_at")
    )
    lines = standing_lines(itemized.join(refunds, BASKET, "left_semi"))
    # A refund often lacks its buyer, or comes from a clerk's device. Whom it names matters only where a
    # shop numbers each customer's orders from 1.
    buyer, order = F.coalesce(USER, F.lit("")), Window.partitionBy(BASKET)
    lines = lines.withColumn("has_one_buyer", F.min(buyer).over(order) == F.max(buyer).over(order))
    refunded = lines.join(refunds, BASKET, "inner").where(
        F.col("has_one_buyer") | F.col(USER).eqNullSafe(F.col("refunded_to"))
    )
    returns = refunded.groupBy(*LINE).agg(
        F.lit(RETURN).alias(EVENT),
        F.greatest(F.min("refunded_at"), F.min(TIME)).alias(TIME),
        F.max("units").alias(QUANTITY),
    )
    # Computed once, and not on every pass over the events.
    return itemized.unionByName(returns.localCheckpoint(), allowMissingColumns=True)
