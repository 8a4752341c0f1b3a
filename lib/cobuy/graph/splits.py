"""What is held out: events to evaluate a model on, and edges on which a model validates its own fit."""

from dataclasses import dataclass, replace

import numpy as np
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from cobuy.config.modeling import EvaluateSettings
from cobuy.engine.blocks import Blocks
from cobuy.errors import CobuyError
from cobuy.graph.edges import PAIR
from cobuy.graph.graph import Graph
from cobuy.graph.log import Log, Survey
from cobuy.graph.users import as_matrix
from cobuy.ingest import period
from cobuy.ingest.cleaning.times import DAY
from cobuy.spark.steps import cached
from cobuy.tables import EVENT, TIME, USER

_BINS = 1 << 16
_VALIDATION_SHARE = 0.1


@dataclass(frozen=True)
class Split:
    description: str
    train: Log
    test: Log
    relevant_events: tuple[str, ...]
    is_given: bool = False


def hold_out(pairs: DataFrame, user: str, order: Column, share: float) -> DataFrame:
    """The last `share` of each user's pairs, by `order`: at least one, with ties, and never all."""
    history = Window.partitionBy(user)
    from_end = history.orderBy(order.desc_nulls_last())
    quota = F.greatest(F.lit(1), share * F.count("*").over(history))
    is_held = (F.rank().over(from_end) - 1 < quota) & (F.cume_dist().over(from_end) < 1)
    return pairs.withColumn("held", is_held).where("held").drop("held")


def validation_pairs(graph: Graph, seed: int) -> Blocks[csr_array]:
    """A seeded tenth of the pairs that each user likes or rated."""
    pairs = graph.user_edges.where(F.col("liked") | F.col("rating").isNotNull()).select("src", "dst")
    order, width = F.xxhash64("src", "dst", F.lit(seed)), graph.items.size
    held = hold_out(pairs.repartition("src").distinct(), "src", order, _VALIDATION_SHARE)

    packed = graph.pack(held, [F.col("dst")])
    return packed.map(lambda found, span: as_matrix(found, (len(span), width)), graph.users.ranges())


def split_log(log: Log, settings: EvaluateSettings, test: DataFrame | None = None) -> Split:
    """The events to learn from and those to predict. `test` holds rows of `events`, if they are given."""
    if test is not None:
        given = log.conform(test)
        return replace(_split("the test events", log, log, given), is_given=True)
    if settings.split in ("time", "last") and not log.survey.days:
        raise CobuyError(
            f"evaluate.split={settings.split} needs times, and the events have none. Use random."
        )
    relevant = log.events.where(F.col(EVENT).isin(*log.survey.relevant_events) & F.col(USER).isNotNull())
    relevant = relevant.withColumn(TIME, log.survey.plausible_time())
    is_by_time = log.survey.days and settings.split in ("auto", "time")
    if is_by_time and (cutoff := _cutoff(log, relevant, settings.share)) is not None:
        return _at_cutoff(log, cutoff)
    if settings.split == "time":
        raise CobuyError("evaluate.split=time needs events at different times. Use random.")
    return _per_user(log, relevant, settings)


def _cutoff(log: Log, relevant: DataFrame, share: float) -> int | None:
    """The time after which about `share` of the events lie, if they are not all at one time."""
    # Unlike approximate quantiles, a histogram is the same however the rows are partitioned.
    start = min(log.survey.days) * DAY
    step = -(-((max(log.survey.days) + 1) * DAY - start) // _BINS)
    histogram = relevant.dropna(subset=TIME).groupBy(F.floor((F.unix_micros(TIME) - start) / step)).count()
    if len(rows := sorted(histogram.collect())) < 2:
        return None
    bins, counts = np.transpose(rows)
    before = counts.cumsum()[:-1] / counts.sum()
    return int(start + step * bins[1 + np.abs(before - (1 - share)).argmin()])


def _at_cutoff(log: Log, cutoff: int) -> Split:
    # A stray time after the cutoff is on neither side: it may be a late event, but cannot be placed.
    earlier = log.events.where(F.col(TIME).isNull() | (F.col(TIME) < period.at(cutoff)))
    train = replace(log.of(earlier), catalog=replace(log.catalog, cutoff=cutoff))
    test = log.events.where(log.survey.plausible_time() >= period.at(cutoff))
    return _split(f"events from {period.from_micros(cutoff):%Y-%m-%d %H:%M} UTC on", log, train, test)


def _per_user(log: Log, relevant: DataFrame, settings: EvaluateSettings) -> Split:
    """Hold out some of each user's items, with every event on them."""
    pairs = relevant.groupBy(*PAIR).agg(F.min(TIME).alias("since"))
    at_random, is_last = F.xxhash64(*PAIR, F.lit(settings.seed)), settings.split == "last"
    order, share = (F.struct("since", at_random), 0.0) if is_last else (at_random, settings.share)
    held = cached(hold_out(pairs, USER, order, share))
    train = log.events.join(held, PAIR, "left_anti")
    if is_last:
        is_later = F.coalesce(F.col(TIME) > F.col("since"), F.lit(False))
        train = train.join(held.select(USER, "since"), USER, "left").where(~is_later).drop("since")
    description = "each user's last item" if is_last else f"a seeded {share:.0%} of each user's items"
    return _split(description, log, log.of(train), log.events.join(held, PAIR, "left_semi"))


def _split(description: str, log: Log, train: Log, test: DataFrame) -> Split:
    """The held-out ratings are judged on the whole log's scale."""
    survey = replace(Survey.of(test), ratings=log.survey.ratings)
    return Split(description, train, replace(log, events=test, survey=survey), log.survey.relevant_events)
