"""The period that a log really covers. Windows, decay, splits and retention all count from its end."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from cobuy.ingest.cleaning.times import DAY
from cobuy.tables import TIME

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_micros(moment: datetime) -> int:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def from_micros(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(micros))


def at(micros: int) -> Column:
    """A time as a constant, whatever the machine's zone."""
    return F.timestamp_micros(F.lit(micros))


def day() -> Column:
    """An event's UTC day since 1970, whatever the session's zone."""
    return F.floor(F.unix_seconds(TIME) / 86_400).alias("day")


def today() -> int:
    return to_micros(datetime.now(UTC)) // DAY


def plausible_days(events: Mapping[int, int]) -> dict[int, int]:
    """The events by day, without strays: days in the future, and a few events beyond a gap."""
    past = {day: count for day, count in events.items() if day <= today()}
    is_made_up = 2 * sum(past.values()) < sum(events.values())  # then the times still give an order
    days = sorted(events if is_made_up else past)
    if len(days) > 1:
        first, last = _bounds(np.diff(days), np.array([events[day] for day in days]))
        days = days[first : last + 1]
    return {day: events[day] for day in days}


def _bounds(gaps: NDArray, counts: NDArray) -> tuple[int, int]:
    total, before = counts.sum(), counts.cumsum()[:-1]
    after = total - before

    def is_far(beyond: NDArray) -> NDArray:
        return ((gaps > 3650) & (2 * beyond < total)) | ((gaps > 30) & (1000 * beyond <= total))

    # A shop that opens again after a break has a day's trade. A wrong date has a trickle.
    is_trickle = (100 * after <= total) & (after <= max(1, np.median(counts) / 5))
    ends = is_far(after) | (is_trickle & (gaps > 7 * np.median(gaps)))
    return np.flatnonzero(is_far(before)).max(initial=-1) + 1, np.flatnonzero(ends).min(initial=len(gaps))


def settled_end(events: DataFrame, as_of: datetime | None) -> int | None:
    """The log's end for what cannot be undone. Days beyond a month's gap count once they add up to a week."""
    limit = min(to_micros(as_of or datetime.max), to_micros(datetime.now(UTC)))
    daily = events.where(F.col(TIME) < at(limit)).groupBy(day()).agg(F.count("*"), F.unix_micros(F.max(TIME)))
    rows = daily.collect()
    days, ends = list(plausible_days({row.day: row[1] for row in rows})), {row.day: row[2] for row in rows}
    gaps = [place for place in range(len(days) - 1)[-6:] if days[place + 1] - days[place] > 30]
    return ends[days[min(gaps, default=-1)]] if days else None
