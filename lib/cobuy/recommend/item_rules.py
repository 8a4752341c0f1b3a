"""The shop's rules for single items: which are blocked, boosted or may be bought again."""

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from cobuy.config import Settings
from cobuy.graph.features import feature_rows
from cobuy.graph.graph import Graph
from cobuy.ingest.cleaning.times import DAY
from cobuy.spark import arrow
from cobuy.tables import ITEM, TITLE_KIND

VERDICTS = pa.schema(
    {
        "number": pa.int64(),
        "reason": pa.string(),  # why it is blocked, or null
        "multiplier": pa.float32(),  # zero where blocked
        "repeatable": pa.bool_(),
        "selectors": pa.list_(pa.int64()),  # those that name it
    }
)
_SELECTORS = pa.schema(
    {"place": pa.int64(), "rule": pa.string(), "name": pa.string(), "factor": pa.float64()}
)


def selectors_of(settings: Settings) -> list[tuple[str, str]]:
    """Each rule's ids and `column=value` texts."""
    given = {rule: getattr(settings.rules, rule) or () for rule in ("deny", "allow", "boost", "repeat")}
    return [(rule, selector) for rule, selectors in given.items() for selector in dict.fromkeys(selectors)]


def judge_items(graph: Graph, settings: Settings) -> DataFrame:
    """The columns of VERDICTS for each item."""
    rules, stock = settings.rules, F.col("in_stock")
    numbered = graph.item_stats.append_column("number", pa.array(np.arange(graph.items.size)))
    items = arrow.from_table(
        graph.engine.spark, numbered.append_column("in_stock", graph.catalog["in_stock"])
    )
    items = items.join(_selected(graph, settings), "number", "left")

    def named_by(rule: str) -> Column:
        return F.coalesce(F.array_contains("rules", rule), F.lit(False))

    reason = (
        F.when(named_by("deny"), "denied")
        .when(F.lit(rules.allow is not None) & ~named_by("allow"), "not allowed")
        .when(~stock, "out of stock")
        .when(stock.isNull() & _is_discontinued(graph.metadata.end, rules.discontinued_days), "discontinued")
    )
    is_staple = F.lit(bool(rules.repeat_rate)) & (
        F.col("repeat_buyers") >= F.greatest(F.lit(3), F.col("buyers") * (rules.repeat_rate or 0))
    )
    return items.select(
        "number",
        reason.alias("reason"),
        F.when(reason.isNull(), F.coalesce("boost", F.lit(1))).otherwise(0).cast("float").alias("multiplier"),
        (named_by("repeat") | is_staple).alias("repeatable"),
        "selectors",
    )


def _is_discontinued(end: int | None, days: float) -> Column:
    """An item that sold steadily, and then not at all for longer than chance would explain."""
    if end is None or not days:
        return F.lit(False)
    first, last = F.unix_micros("first_sale"), F.unix_micros("last_sale")
    sales, selling, silent = F.col("orders") + F.col("guest_orders"), last - first, end - last
    # Were it still selling, this is the probability that all its sales fell before the silence.
    probability = F.pow(F.try_divide(selling, selling + silent), sales - 1)
    return (silent >= days * DAY) & (sales >= 5) & (selling >= 7 * DAY) & (probability < 0.01)


def _selected(graph: Graph, settings: Settings) -> DataFrame:
    """For each item that selectors name: their places, their rules and the product of their boosts."""
    spark, rows, names = graph.engine.spark, [], {}
    for place, (rule, selector) in enumerate(selectors_of(settings)):
        name = selector.upper() if settings.graph.merge_case else selector
        column, is_feature, value = (part.strip() for part in selector.partition("="))
        if is_feature and column != TITLE_KIND and graph.item_keys.index(name).as_py() < 0:
            name = f"\n{column}={value}".lower()  # no id starts with a line break
            if column.lower() not in names:
                names[column.lower()] = arrow.from_table(
                    spark, feature_rows(graph.catalog, column, f"rules.{rule}")
                )
        factor = settings.rules.boost[selector] if rule == "boost" else 1.0
        rows.append({"place": place, "rule": rule, "name": name, "factor": factor})
    known = arrow.from_table(
        spark, pa.table({"number": np.arange(graph.items.size), "name": graph.catalog[ITEM]})
    )
    for features in names.values():
        known = known.union(
            features.select("item", F.lower(F.concat(F.lit("\n"), "kind", F.lit("="), "value"))).distinct()
        )
    matched = known.join(
        F.broadcast(arrow.from_table(spark, pa.Table.from_pylist(rows, _SELECTORS))), "name", "inner"
    )
    return matched.groupBy("number").agg(
        F.collect_list("place").alias("selectors"),
        F.collect_set("rule").alias("rules"),
        F.product("factor").alias("boost"),
    )
