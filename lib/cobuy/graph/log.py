"""Which events count: those of real products, by person, before the as-of time and within the window."""

import math
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from cobuy.config.modeling import GraphSettings
from cobuy.errors import CobuyError
from cobuy.graph import identity
from cobuy.graph.products import Products, by_product
from cobuy.graph.returns import itemize_refunds
from cobuy.ingest import period
from cobuy.ingest.catalog.known import Catalog
from cobuy.ingest.cleaning.times import DAY
from cobuy.spark.steps import labeled
from cobuy.tables import BASKET, CART, EVENT, ITEM, PURCHASE, QUANTITY, RATING, RETURN, TIME, USER, VIEW

_PERIOD_DAYS, _PERIOD_SALES = 7, 1000
_POOLED_ROWS = 10_000_000


@dataclass(frozen=True)
class Period:
    """The log's latest stretch of trade, by which demand is judged. Times are microseconds."""

    log_start: int
    start: int
    end: int

    @classmethod
    def latest(cls, sales: dict[int, int], end: int) -> "Period":
        """A week, less in a short log, and more where it takes longer to sell enough. `sales` are by day."""
        log_start, days = min(sales) * DAY, sorted(sales, reverse=True)
        sold_since = list(accumulate(sales[day] for day in days))
        enough_since = days[bisect_left(sold_since, min(_PERIOD_SALES, sold_since[-1] / 10))]
        span, needed = end + 1 - log_start, (end // DAY + 1 - enough_since) * DAY
        length = max(min(_PERIOD_DAYS * DAY, span // 3), min(needed, span // 2), 1)
        return cls(log_start, end + 1 - length, end + 1)

    @property
    def length(self) -> int:
        return self.end - self.start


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
    has_purchases: bool  # guests' count too
    period: Period | None
    has_links: bool  # whether any event names two ids of its user
    has_itemless: bool  # such as the refund of a whole order

    @classmethod
    def of(cls, events: DataFrame) -> "Survey":
        optional = (BASKET, QUANTITY, RATING)
        daily = events.groupBy(period.day(), EVENT).agg(
            F.count("*").alias("events"),
            *(F.count(name).alias(name) for name in (USER, ITEM, *optional)),
            F.count_if(identity.is_link()).alias("links"),
            F.min(RATING).alias("lowest"),
            F.max(RATING).alias("highest"),
            F.unix_micros(F.max(TIME)).alias("end"),
        )
        with labeled(events.sparkSession, "survey"):
            rows = daily.collect()
        dated = sum((Counter({row.day: row.events}) for row in rows if row.day is not None), Counter[int]())
        days, rated = period.plausible_days(dated), [row for row in rows if row[RATING]]
        end = max((row.end for row in rows if row.day in days), default=None)
        has_purchases = any(row[EVENT] == PURCHASE for row in rows)
        sales = Counter[int]()
        for row in rows:
            if row.day in days and row[EVENT] in ((PURCHASE,) if has_purchases else (CART, VIEW)):
                sales[row.day] += row.events
        return cls(
            types=sum((Counter({row[EVENT]: row[USER]}) for row in rows), Counter[str]()),
            guest_events=sum(row.events - row[USER] for row in rows),
            filled=frozenset(name for name in optional if any(row[name] for row in rows)),
            ratings=(min((r.lowest for r in rated), default=0), max((r.highest for r in rated), default=0)),
            days=days,
            strays=dated.total() - sum(days.values()),
            end=end,
            has_purchases=has_purchases,
            period=Period.latest(sales, end) if sales and end is not None else None,
            has_links=any(row.links for row in rows),
            has_itemless=any(row[ITEM] < row.events for row in rows),
        )

    def plausible_time(self) -> Column:
        first, last = min(self.days, default=0), max(self.days, default=0)
        return F.when(period.day().between(first, last), F.col(TIME)) if self.strays else F.col(TIME)

    def earlier_time(self) -> Column:
        """An event's time, if it lies before the latest period."""
        return F.when(
            F.col(TIME) < period.at(self.period.start) if self.period else F.lit(False), F.col(TIME)
        )

    @property
    def relevant_events(self) -> tuple[str, ...]:
        """What lists are judged on: purchases or, in a log without them, any interest."""
        return (PURCHASE,) if self.types[PURCHASE] else (CART, VIEW)


@dataclass(frozen=True)
class Log:
    events: DataFrame  # as in the table `events`, but by product and person
    survey: Survey
    catalog: Catalog
    products: Products
    aliases: pa.Table
    user_aliases: DataFrame | None = None  # if the log links any ids

    def of(self, events: DataFrame) -> "Log":
        """A log of other events, such as one side of a split."""
        return replace(self, events=events, survey=Survey.of(events))

    def without_crawlers(self) -> "Log":
        """In a split they would move the cutoff, and be test users."""
        limit, known = self.products.settings.max_items_per_user, self.events.where(F.col(USER).isNotNull())
        if self.survey.types.total() <= limit:
            return self
        busy = known.groupBy(USER).count().where(F.col("count") > limit)
        degrees = (
            known.join(F.broadcast(busy), USER, "left_semi")
            .groupBy(USER)
            .agg(F.count_distinct(ITEM).alias("degree"))
        )
        crawlers = [row[USER] for row in degrees.where(F.col("degree") > limit).collect()]
        return (
            self.of(self.events.where(F.col(USER).isNull() | ~F.col(USER).isin(crawlers)))
            if crawlers
            else self
        )

    def conform(self, events: DataFrame) -> DataFrame:
        """Events from elsewhere, such as a test file's, under the ids of this log's products and people."""
        rows = by_product(events.where(F.col(ITEM).isNotNull()), self.products.aliases(events))
        return rows if self.user_aliases is None else identity.by_person(rows, self.user_aliases)

    def pooled(self, rows: DataFrame) -> DataFrame:
        """About a row per event, in partitions so long that sums by item leave little to shuffle."""
        cores = rows.sparkSession.sparkContext.defaultParallelism
        return rows.coalesce(cores * (1 + self.survey.types.total() // (cores * _POOLED_ROWS)))

    @property
    def has_rejections(self) -> bool:
        return bool(self.survey.types[RETURN]) or RATING in self.survey.filled

    @property
    def liked_from(self) -> float:
        """The lowest rating that is no dislike."""
        return middle_of_scale(self.products.settings.rating_scale, *self.survey.ratings)


def read_log(
    events: DataFrame, catalog: Catalog, settings: GraphSettings, as_of: datetime | None = None
) -> Log:
    """The rows of `events` that a run learns from. An event without a time always counts."""
    time = F.col(TIME)
    if as_of:
        events = events.where(time.isNull() | (time < period.at(period.to_micros(as_of))))
    products = Products.of(catalog.table, settings).merging_case(catalog, events)
    aliases = products.aliases(events)
    rows = by_product(events, aliases)
    log = Log(rows, Survey.of(rows), catalog, products, aliases)
    if log.survey.has_links:
        people = identity.user_aliases(events)
        log = replace(log, events=identity.by_person(rows, people), user_aliases=people)
    if log.survey.has_itemless:
        log = log.of(itemize_refunds(log.events))
    if not log.survey.types and not log.survey.guest_events:
        if not events.where(F.col(ITEM).isNotNull()).isEmpty():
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
