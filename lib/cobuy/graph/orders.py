"""What was bought together: guests' orders, and customers' baskets."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from cobuy.config.modeling import GraphSettings
from cobuy.graph import kinds
from cobuy.graph.edges import is_among, order_key
from cobuy.graph.log import Log
from cobuy.graph.returns import LINE, PAIR, standing_lines
from cobuy.tables import BASKET, EVENT, ITEM, PURCHASE, TIME, USER


def guest_lines(log: Log, settings: GraphSettings) -> DataFrame:
    """One row per guest's order and item that stands, with its time. A giant order is no guest's."""
    events = log.events.where(F.col(USER).isNull()).withColumn(TIME, log.survey.plausible_time())
    lines = standing_lines(events.repartition(BASKET)).select(*LINE, TIME)
    return _without_giants(lines, BASKET, min(settings.max_basket_items, settings.max_items_per_user))


def customer_lines(log: Log, interactions: DataFrame, crawlers: DataFrame | None) -> DataFrame:
    """The customers' purchases that stand, and that have an order or else a time."""
    lines = log.events.where((F.col(EVENT) == PURCHASE) & F.col(USER).isNotNull())
    lines = lines.select(*LINE, log.survey.plausible_time().alias(TIME))
    lines = lines.where(F.col(BASKET).isNotNull() | F.col(TIME).isNotNull())
    if crawlers is not None:
        lines = lines.join(crawlers, USER, "left_anti")
    if log.has_rejections:
        rejected = interactions.where(is_among(F.col("kind"), kinds.REJECTION))
        void = interactions.select(*PAIR, F.explode("void_orders").alias(BASKET))
        lines = lines.join(rejected, PAIR, "left_anti").join(void, LINE, "left_anti")
    return lines


def basket_lines(lines: DataFrame, max_items: int | None) -> DataFrame:
    """(basket, customer, item_id), without baskets of over `max_items`, whose cost would be quadratic.

    `customer` is a number, and null on a guest's order.
    """
    # Two customers' baskets are never one, even where a shop numbers each customer's orders from 1.
    basket = F.xxhash64(F.coalesce(USER, F.lit("")), order_key())
    customer = F.when(F.col(USER).isNotNull(), F.xxhash64(USER))
    keyed = lines.select(basket.alias("basket"), customer.alias("customer"), ITEM)
    if max_items is None:
        return keyed
    return _without_giants(keyed.repartition("basket").distinct(), "basket", max_items)


def _without_giants(lines: DataFrame, basket: str, max_items: int) -> DataFrame:
    sized = lines.withColumn("size", F.count("*").over(Window.partitionBy(basket)))
    return sized.where(F.col("size") <= max_items).drop("size")
