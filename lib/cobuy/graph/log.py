"""Which events count: those of real products, before the as-of time and within the window."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from cobuy.config.modeling import GraphSettings
from cobuy.errors import CobuyError
from cobuy.graph.products import Products, by_product
from cobuy.ingest import period
from cobuy.ingest.catalog.known import Catalog
from cobuy.ingest.cleaning.times import DAY
from cobuy.spark.steps import labeled
from cobuy.tables import BASKET, CART, EVENT, PURCHASE, QUANTITY, RATING, TIME, USER, VIEW


@dataclass(frozen=True)
class Survey:
    """What one pass over the events tells. A step that the log has no use for is then left out."""

    types: Counter[str]  # the customers' events
    guest_events: int
    filled: frozenset[str]  # the optional columns that have any value
    ratings: tuple[float, float]
    days: dict[int, int]  # the events of each plausible day
    strays: int  # events whose time is implausible, and so counts as unknown
    end: int | None  # the last plausible time

    @classmethod
    def of(cls, events: DataFrame) -> "Survey":
        optional = (BASKET, QUANTITY, RATING)
        daily = events.groupBy(period.day(), EVENT).agg(
            F.count("*").alias("events"),
            *(F.count(name).alias(name) for name in (USER, *optional)),
            F.min(RATING).alias("lowest"),
            F.max(RATING).alias("highest"),
            F.unix_micros(F.max(TIME)).alias("end"),
        )
        with labeled(events.sparkSession, "survey"):
            rows = daily.collect()
        dated = sum((Counter({row.day: row.events}) for row in rows if row.day is not None), Counter[int]())
        days, rated = period.plausible_days(dated), [row for row in rows if row[RATING]]
        return cls(
            types=sum((Counter({row[EVENT]: row[USER]}) for row in rows), Counter[str]()),
            guest_events=sum(row.events - row[USER] for row in rows),
            filled=frozenset(name for name in optional if any(row[name] for row in rows)),
            ratings=(min((r.lowest for r in rated), default=0), max((r.highest for r in rated), default=0)),
            days=days,
            strays=dated.total() - sum(days.values()),
            end=max((row.end for row in rows if row.day in days), default=None),
        )

    def plausible_time(self) -> Column:
        first, last = min(self.days, default=0), max(self.days, default=0)
        return F.when(period.day().between(first, last), F.col(TIME)) if self.strays else F.col(TIME)

    @property
    def relevant_events(self) -> tuple[str, ...]:
        """What lists are judged on: purchases or, in a log without them, any interest."""
        return (PURCHASE,) if self.types[PURCHASE] else (CART, VIEW)


@dataclass(frozen=True)
class Log:
    events: DataFrame  # as in the table `events`, but by product
    survey: Survey
    catalog: Catalog
    products: Products
    aliases: pa.Table

    def of(self, events: DataFrame) -> "Log":
        """A log of other events, such as one side of a split."""
        return replace(self, events=events, survey=Survey.of(events))

    @property
    def liked_from(self) -> float:
        """The lowest rating that is no dislike."""
        return middle_of_scale(self.products.settings.rating_scale, *self.survey.ratings)


def read_log(
    events: DataFrame, catalog: Catalog, settings: GraphSettings, as_of: datetime | None = None
) -> Log:
    """The rows of `events` that a run learns from. An event without a time always counts."""
    time, products = F.col(TIME), Products.of(catalog.table, settings)
    if as_of:
        events = events.where(time.isNull() | (time < period.at(period.to_micros(as_of))))
    aliases = products.aliases(events)
    rows = by_product(events, aliases)
    log = Log(rows, Survey.of(rows), catalog, products, aliases)
    if not log.survey.types and not log.survey.guest_events:
        if not events.isEmpty():
            raise CobuyError("graph.exclude_items matches the items of all events. Narrow its patterns.")
        raise CobuyError(f"There are no events{f' before {as_of:%Y-%m-%d %H:%M} UTC' if as_of else ''}.")
    if not settings.window_days:
        return log
    if not log.survey.days:
        raise CobuyError("graph.window_days needs times, and the events have none.")
    end = period.to_micros(as_of) if as_of else (max(log.survey.days) + 1) * DAY
    recent = log.events.where(time.isNull() | (time >= period.at(end - int(settings.window_days * DAY))))
    return replace(log, events=recent)


def middle_of_scale(scale: tuple[float, float] | None, lowest: float, highest: float) -> float:
    """A log of good ratings alone must not make 4 of 5 a dislike, so its scale is one of the usual ones."""
    if scale:
        return sum(scale) / 2
    if lowest >= highest:
        return -math.inf
    top = next((top for top in (1, 5, 10, 100) if highest <= top), highest)
    return (min(lowest, 1 if top > 1 else 0) + top) / 2
