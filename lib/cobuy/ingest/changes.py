"""The commits that take a scan's rows into `events` and `rejects`, and take replaced rows out."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from cobuy.ingest import period
from cobuy.ingest.cleaning.report import Report
from cobuy.ingest.cleaning.times import DAY, NO_HOUR
from cobuy.ingest.coverage import covered
from cobuy.ingest.events import KEYS, add_events, distinct_events, files_of, update_files
from cobuy.ingest.scan import Scan
from cobuy.store.delta import Table
from cobuy.store.frames import delta_table, read_table, write_table
from cobuy.store.location import Location
from cobuy.tables import SOURCE_FILE, TIME


@dataclass
class Change:
    """What is to happen to the stored rows."""

    spark: SparkSession
    out: Location
    before_commit: Callable[[], None]
    replaced: set[str]  # files whose stored rows all go
    found: Scan | None = None
    periods: dict[str, Column] = field(default_factory=dict)  # files that keep their rows outside a period

    @property
    def events(self) -> Table:
        return Table(self.out, "events")

    @property
    def total(self) -> Report:
        return Report.total(self.found.reports.values() if self.found else [])

    def replace_period(self, name: str) -> bool:
        """Let a file that was just read replace the period that it covers. Returns whether any events stay."""
        assert self.found is not None
        new = self.found.events.where(F.col(SOURCE_FILE) == name)
        stored = read_table(self.spark, self.events).where(F.array_contains(files_of(), name))
        self.periods[name], has_history = covered(name, stored, new, self.found.reports[name])
        return has_history

    def store_rejects(self) -> None:
        rejects, names = Table(self.out, "rejects"), {*self.replaced, *self.periods}
        if names and rejects.has_rows:
            self.before_commit()
            delta_table(self.spark, rejects).delete(F.col(SOURCE_FILE).isin(*names))
        if self.found and (self.total.rejected or not rejects.open()):
            self.before_commit()
            write_table(self.found.rejects, rejects, "append")

    def store_events(self) -> Counter[str]:
        """Returns the numbers `added`, `dropped` and of all `events`. Adding comes first, so a crash loses none."""
        events, total = self.events, self.total
        before, rows, within = events.count(), total.events.total(), _span_of(total)
        changes = []
        if self.found and rows:
            self.before_commit()
            add_events(events, distinct_events(self.found.events, rows), within)
            changes.append(self.found.events.withColumn("holds", F.lit(True)))
        added, is_replacing = events.count() - before, bool(self.replaced or self.periods)
        if before and is_replacing:
            changes, within = [*changes, self._lost_holdings()], F.lit(True)
        if before and (is_replacing or added < rows):  # or else no stored event was read again
            self.before_commit()
            update_files(events, reduce(lambda left, right: left.unionByName(right), changes), within)
        after = events.count()
        return Counter(added=added, dropped=before + added - after, events=after)

    def retire(self, days: float, as_of: datetime | None) -> dict[str, int]:
        """Delete the events that are so many days old. Returns what that changes in the counts."""
        rows = read_table(self.spark, self.events)
        end = period.settled_end(rows, as_of)
        is_old = F.col(TIME) < period.at(end - int(days * DAY)) if end else F.lit(False)
        just_read = F.lit(sorted(self.found.reports if self.found else [])).cast("array<string>")
        is_new = F.size(F.array_except(files_of(), just_read)) == 0
        retired, new = rows.where(is_old).select(F.count("*"), F.count_if(is_new)).collect()[0]
        if retired:
            self.before_commit()
            delta_table(self.spark, self.events).delete(is_old)
        return {"retired": retired, "retired_at_once": new, "events": -retired}

    def _lost_holdings(self) -> DataFrame:
        """Each stored event beside each file that no longer holds it, unless it was just read there again."""
        file = F.col(SOURCE_FILE)
        in_periods = ((file == name) & covers for name, covers in self.periods.items())
        is_lost = reduce(or_, in_periods, file.isin(list(self.replaced)))
        holdings = read_table(self.spark, self.events).select(*KEYS, F.explode(files_of()).alias(SOURCE_FILE))
        return holdings.where(is_lost).withColumn("holds", F.lit(False))


def _span_of(report: Report) -> Column:
    """True of every event that has a time like those of the report's rows."""
    timed = F.col(TIME).between(*map(period.at, report.span)) if report.span else F.lit(False)
    return timed | F.col(TIME).isNull() if report.hours[NO_HOUR] else timed
