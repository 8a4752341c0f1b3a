"""How the lists that were being served did on the events that have come since."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cobuy import tables
from cobuy.config.modeling import RecommendSettings
from cobuy.engine import csr
from cobuy.evaluate.metrics import Metric, Totals, rows_of
from cobuy.graph.edges import PAIR
from cobuy.graph.log import Log
from cobuy.ingest import period
from cobuy.spark import arrow
from cobuy.spark.steps import labeled
from cobuy.tables import EVENT, ITEM, TIME, USER

_USERS = pa.schema({"relevant": pa.int64(), "ranks": pa.list_(pa.int32())})


def live_metrics(
    log: Log, since: int, lists: DataFrame, items: DataFrame, then: RecommendSettings, most_users: int
) -> list[Metric]:
    """Over the users who had a list. What it had to leave out is not asked for. `since` is in microseconds."""
    events, is_since = log.events, log.survey.plausible_time() >= period.at(since)
    relevant = events.where(is_since & F.col(EVENT).isin(*log.survey.relevant_events)).select(PAIR).distinct()
    if then.exclude != "none":
        barring = events.where(F.col(TIME).isNull() | (F.col(TIME) < period.at(since)))
        barring = barring if then.exclude == "seen" else barring.where(F.col(EVENT) == tables.PURCHASE)
        if "repeatable" in items.columns:
            barring = barring.join(items.where("repeatable"), ITEM, "left_anti")
        relevant = relevant.join(barring, PAIR, "left_anti")
    ranked = relevant.join(lists.where(F.col("rank") == 1), USER, "left_semi").join(lists, PAIR, "left")
    users = ranked.groupBy(USER).agg(F.count("*").alias("relevant"), F.collect_list("rank").alias("ranks"))
    with labeled(lists.sparkSession, "served lists"):
        found = arrow.collect(users.orderBy(F.xxhash64(USER)).limit(most_users), _USERS)
    ranks = found["ranks"].combine_chunks()
    # Only the ranks of the hits matter, so a rank stands for its item.
    hits = csr.make(ranks.offsets.to_numpy(), ranks.values.to_numpy() - 1, np.ones(len(ranks.values)), then.k)
    all_ranks = csr.repeated(np.arange(then.k), hits.shape)
    totals = Totals.of(all_ranks, csr.union([hits]), found["relevant"].to_numpy(), then.k)
    return rows_of(totals, "served", then.k, "live_")
