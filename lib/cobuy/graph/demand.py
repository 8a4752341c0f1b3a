"""What sells now, and what is rising.

A sale is a customer's latest order of an item, or a guest's order, so that one wholesaler's repeat orders
do not look like broad demand. In a log without purchases, carts and views stand in.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from cobuy.graph import kinds
from cobuy.graph.edges import is_among
from cobuy.graph.log import Log, Period
from cobuy.graph.returns import PAIR
from cobuy.spark import arrow
from cobuy.tables import ITEM, TIME

_HALF_LIVES = tuple(2.0**power for power in range(-4, 4))  # those that are tried, in periods
_FEWEST_SALES = 200  # with fewer, a fitted pace would follow noise
_UNIT = 1 << 30  # weights are whole numbers, whose sum is the same in any order
_PAST_PERIODS = 4
_RISING_FROM = 2.33  # standard errors, which chance gives one item in a hundred


@dataclass(frozen=True)
class Demand:
    items: pa.Table  # item_id, its `trend`, and its `demand` unless plain counts predict as well
    half_life: float  # in microseconds, or else 0


def fit_demand(log: Log, interactions: DataFrame, guest_lines: DataFrame | None, period: Period) -> Demand:
    """Weigh sales by their age, at the pace that would best have predicted the log's latest period."""
    sums = _sums(log.pooled(_sales(log, interactions, guest_lines)), period)
    found = arrow.collect(sums, pa.schema({ITEM: pa.string()} | dict.fromkeys(sums.columns[1:], pa.int64())))
    counts = {name: found[name].to_numpy().astype(np.float64) for name in sums.columns[1:]}
    items = pa.table(
        {ITEM: found[ITEM], "trend": trend(counts["latest"], counts["previous"], counts["past"])}
    )

    forecasts = [counts["before"], *(counts[f"then_{place}"] for place in range(len(_HALF_LIVES)))]
    best = best_forecast(forecasts, counts["latest"])
    if not best or counts["before"].sum() + counts["latest"].sum() < _FEWEST_SALES:
        return Demand(items, 0)
    demand = pa.array(counts[f"now_{best - 1}"] / _UNIT)
    return Demand(items.append_column("demand", demand), _HALF_LIVES[best - 1] * period.length)


def best_forecast(forecasts: list[NDArray], actual: NDArray) -> int:
    """The place of the forecast with the least squared error, once scaled. Among equals, the first."""
    cosines = [each @ actual / (np.linalg.norm(each) * np.linalg.norm(actual) or 1) for each in forecasts]
    return int(np.argmax(np.round(cosines, 9)))


def trend(latest: NDArray, previous: NDArray, past: NDArray) -> NDArray:
    """By how many standard errors each item's latest sales exceed what was expected, or 0 if chance would do.

    It must beat both its previous period and its longer past, and by more than the whole shop did.
    """
    if not past.any():
        return np.zeros(len(latest))

    def expected_from(earlier: NDArray, periods: int) -> NDArray:
        return earlier * max(1 / periods, latest.sum() / max(earlier.sum(), 1))

    expected = np.maximum(expected_from(previous, 1), expected_from(past, _PAST_PERIODS))
    # Anscombe's transform gives a count of any size a standard error of 1.
    rise = 2 * (np.sqrt(latest + 3 / 8) - np.sqrt(expected + 3 / 8))
    return np.where(rise >= _RISING_FROM, rise, 0)


def _sales(log: Log, interactions: DataFrame, guest_lines: DataFrame | None) -> DataFrame:
    """(item_id, last_at, earlier_at). The second time is the last before the latest period."""
    among = kinds.PURCHASE if log.survey.has_purchases else kinds.INTEREST
    sales = interactions.where(is_among(F.col("kind"), among))
    if among != kinds.PURCHASE and len(log.survey.types) > 1:
        sales = sales.groupBy(*PAIR).agg(*(F.max(name).alias(name) for name in ("last_at", "earlier_at")))
    sales = sales.select(ITEM, "last_at", "earlier_at")
    if guest_lines is None:
        return sales
    return sales.union(guest_lines.select(ITEM, TIME, log.survey.earlier_time()))


def _sums(sales: DataFrame, period: Period) -> DataFrame:
    """Each item's sales by period, and weighed by each half-life: `now`, and `then`, when the latest began."""
    last, earlier = F.unix_micros("last_at"), F.unix_micros("earlier_at")
    # A sale without a time is as old as the log.
    earlier = F.when(last.isNull(), period.log_start).otherwise(earlier)
    ages = sales.select(
        ITEM,
        ((period.end - F.coalesce(last, F.lit(period.log_start))) / period.length).alias("now"),
        ((period.start - earlier) / period.length).alias("then"),
    )
    weighed = [
        F.coalesce(F.sum(_weight(F.col(moment), half_life)), F.lit(0)).alias(f"{moment}_{place}")
        for moment in ("now", "then")
        for place, half_life in enumerate(_HALF_LIVES)
    ]
    return ages.groupBy(ITEM).agg(
        F.count_if(F.col("now") <= 1).alias("latest"),
        F.count_if(F.col("then") <= 1).alias("previous"),
        F.count_if(F.col("then") <= _PAST_PERIODS).alias("past"),
        F.count("then").alias("before"),
        *weighed,
    )


def _weight(age: Column, half_life: float) -> Column:
    """It falls with the square of age. Unlike an exponential, that leaves old sales to rank the slow items."""
    root = 1 + age * ((2**0.5 - 1) / half_life)
    return F.ceil(_UNIT / (root * root))
