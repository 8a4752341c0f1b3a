"""Which of its stored events a changed file replaces: those of the period that it now covers."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from cobuy.errors import CobuyError
from cobuy.ingest.cleaning.report import Report
from cobuy.ingest.cleaning.times import HOUR, NO_HOUR
from cobuy.ingest.events import same_event
from cobuy.ingest.period import at
from cobuy.tables import TIME

_FEW = 50  # events whose loss is a correction, whatever else the file holds
_LATE_SHARE = 0.05


def covered(name: str, stored: DataFrame, new: DataFrame, report: Report) -> tuple[Column, bool]:
    """A condition on the file's `stored` events, and whether any lie outside it. Raises if many would be lost."""
    time = F.col(TIME)
    hour = F.coalesce(F.floor(F.unix_seconds(time) / 3600), F.lit(NO_HOUR))
    before = Counter({row[0]: row[1] for row in stored.groupBy(hour).count().collect()})
    untimed, period = before.pop(NO_HOUR, 0), time.isNull()
    if untimed:
        lacking = (
            stored.where(period)
            .alias("stored")
            .join(new.alias("new"), same_event("stored", "new"), "left_anti")
        )
        if (lost := lacking.count()) >= max(_FEW, untimed / 4):
            raise _unclear(name, f"it lacks {lost:,} of its {untimed:,} earlier events without a time")
    if report.span:
        hours = sorted(
            h for h in {*report.hours, *before} if report.span[0] // HOUR <= h <= report.span[1] // HOUR
        )
        now, then = (np.array([counts[h] for h in hours]) for counts in (report.hours, before))
        first, last = _stragglers(now, then), len(hours) - 1 - _stragglers(now[::-1], then[::-1])
        start, end = (
            max(report.span[0], hours[first] * HOUR),
            min(report.span[1], (hours[last] + 1) * HOUR - 1),
        )
        period |= time.between(at(start), at(end))
    inside, kept = stored.select(F.count_if(period & time.isNotNull()), F.count_if(~period)).collect()[0]
    rows = report.events.total()
    if inside - rows >= max(_FEW, inside / 2):
        raise _unclear(name, f"it has {rows:,} rows for a period in which it had {inside:,}")
    return period, kept > 0


def _stragglers(now: NDArray, then: NDArray) -> int:
    """How many hours at the start hold only late rows: few, and under half of what was stored for them."""
    seen, stored = now.cumsum()[:-1], then.cumsum()[:-1]
    is_late = (seen <= max(1, _LATE_SHARE * now.sum())) & (2 * seen < stored)
    return int(np.flatnonzero(is_late).max(initial=-1)) + 1


def _unclear(name: str, cause: str) -> CobuyError:
    return CobuyError(
        f"{name} has changed, and {cause}. Nothing was stored. If it corrects the earlier file, run `cobuy drop` "
        "on it first. If it adds to that file, give it a name of its own."
    )
