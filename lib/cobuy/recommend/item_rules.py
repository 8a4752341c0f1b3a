"""What the catalog and the log say of each item: whether it can be listed, and whether people buy it again."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from cobuy.config.rules import RuleSettings
from cobuy.graph.features import feature_rows
from cobuy.graph.graph import Graph
from cobuy.ingest.cleaning.times import DAY
from cobuy.recommend.fees import SERVICE_CATEGORY, as_words, is_fee
from cobuy.recommend.item_numbers import days_since
from cobuy.spark import arrow
from cobuy.tables import ITEM

NO_PRODUCT, UNCATALOGED = "not a product", "not in the catalog"
THRESHOLDS = {"discontinued_days", "catalog_coverage", "repeat_rate"}  # the settings that `judge_items` reads
VERDICTS = pa.schema(
    {
        "number": pa.int64(),
        "reason": pa.string(),  # why it should be in no list, or null
        "sold_out": pa.bool_(),
        "dormant": pa.bool_(),  # it has long stopped selling
        "staple": pa.bool_(),
    }
)
_RECENT_DAYS = 30
_USUAL_GAPS = 3


def judge_items(graph: Graph, rules: RuleSettings) -> DataFrame:
    """The columns of VERDICTS for each item."""
    facts, stock = _facts(graph), F.col("in_stock")
    fee = is_fee(
        has_numbered_ids=_mean(pc.match_substring_regex(facts[ITEM], r"\d{3}")) > 0.5,
        is_mostly_described=_mean(facts["described"]) > 0.75,
        mean_sales=_mean(facts["sales"]),
    )
    reason = F.coalesce(
        F.col("status"),
        F.when(fee, NO_PRODUCT)
        .when(F.lit(_is_catalog_complete(facts, rules.catalog_coverage)) & ~F.col("listed"), UNCATALOGED)
        .when(stock.isNull() & _is_discontinued(graph.metadata.end, rules.discontinued_days), "discontinued"),
    )
    is_dormant = F.col("silent_days") >= _long_silence(facts, rules.discontinued_days)
    is_staple = F.lit(bool(rules.repeat_rate)) & (
        F.col("repeat_buyers") >= F.greatest(F.lit(3), F.col("buyers") * (rules.repeat_rate or 0))
    )
    return (
        arrow.from_table(graph.engine.spark, facts)
        .withColumns(as_words())
        .select(
            "number",
            reason.alias("reason"),
            (~stock).alias("sold_out"),
            is_dormant.alias("dormant"),
            is_staple.alias("staple"),
        )
        .fillna(False)
    )


def _facts(graph: Graph) -> pa.Table:
    stats, numbers, features = graph.item_stats, np.arange(graph.items.size), feature_rows(graph.catalog)
    services = features.filter(pc.match_substring_regex(features["value"], SERVICE_CATEGORY))
    return pa.table(
        {
            "number": numbers,
            **{name: graph.catalog[name] for name in (ITEM, "title", "in_stock", "status")},
            **{
                name: stats[name] for name in ("listed", "buyers", "repeat_buyers", "first_sale", "last_sale")
            },
            "described": np.isin(numbers, features["item"]),
            "service": np.isin(numbers, services["item"]),
            "sales": pc.add(stats["orders"], stats["guest_orders"]),
            "met": pc.greater(pc.add(stats["users"], stats["guest_orders"]), 0),
            "silent_days": pa.array(days_since(graph, "last_sale", "last_seen"), from_pandas=True),
        }
    )


def _is_catalog_complete(facts: pa.Table, coverage: float) -> bool:
    """Judged by recent items, since a catalog of today's range lacks many of an old log's."""
    met = facts.filter(facts["met"])
    recent = met.filter(pc.less_equal(met["silent_days"], _RECENT_DAYS).fill_null(True))
    return coverage < 1 and _mean(recent["listed"]) >= coverage and _mean(met["listed"]) >= coverage / 2


def _is_discontinued(end: int | None, days: float) -> Column:
    """An item that sold steadily, and then not at all for longer than chance would explain."""
    if end is None or not days:
        return F.lit(False)
    first, last = F.unix_micros("first_sale"), F.unix_micros("last_sale")
    sales, selling, silent = F.col("sales"), last - first, end - last
    # Were it still selling, this is the probability that all its sales fell before the silence.
    probability = F.pow(F.try_divide(selling, selling + silent), sales - 1)
    return (silent >= days * DAY) & (sales >= 5) & (selling >= 7 * DAY) & (probability < 0.01)


def _long_silence(facts: pa.Table, days: float) -> float:
    """In days. Where the usual item sells twice a year, a quarter without a sale means nothing."""
    resold = facts.filter(pc.field("sales") > 1)
    selling = pc.subtract(resold["last_sale"], resold["first_sale"]).cast(pa.int64()).to_numpy() / DAY
    gaps = (selling / (resold["sales"].to_numpy() - 1))[selling > 0]
    return max(days, _USUAL_GAPS * float(np.median(gaps)) if len(gaps) else 0) if days else np.inf


def _mean(values: pa.ChunkedArray) -> float:
    return float(pc.mean(values).as_py() or 0)
