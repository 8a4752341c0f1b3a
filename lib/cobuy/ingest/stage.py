"""The ingest stage: what is new or changed goes into `events` and `rejects`, exactly once."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from operator import or_

import pyarrow as pa
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from cobuy.config import Settings
from cobuy.errors import CobuyError
from cobuy.ingest import ledger, period, summary
from cobuy.ingest.catalog import described
from cobuy.ingest.cleaning.checks import day_first_of
from cobuy.ingest.cleaning.report import Report, no_events
from cobuy.ingest.cleaning.times import DAY, NO_HOUR
from cobuy.ingest.coverage import covered
from cobuy.ingest.events import KEYS, add_events, distinct_events, files_of, update_files
from cobuy.ingest.inputs import open_tables
from cobuy.ingest.layouts.names import listed
from cobuy.ingest.ledger import Entry
from cobuy.ingest.readers.source import Source
from cobuy.ingest.readers.table import appended_rows
from cobuy.ingest.scan import Scan, scan
from cobuy.spark.steps import labeled
from cobuy.store.delta import Table
from cobuy.store.erased import Erased
from cobuy.store.frames import delta_table, read_table, write_table
from cobuy.store.location import Location
from cobuy.tables import SOURCE_FILE, TIME

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ingested:
    events_version: int | None
    counts: dict[str, int]
    notes: list[str]


@dataclass
class Change:
    """What is to happen to the stored rows."""

    found: Scan | None = None
    replaced: set[str] = field(default_factory=set)  # files whose stored rows all go
    periods: dict[str, Column] = field(default_factory=dict)  # files that keep their rows outside a period


def ingest(
    spark: SparkSession,
    out: Location,
    sources: Sequence[Source],
    settings: Settings,
    before_commit: Callable[[], None],
    as_of: datetime | None = None,
) -> Ingested:
    events, entries = Table(out, "events"), ledger.load(out)
    undone = ledger.undone(out, entries)
    entries |= {name: entries[name].unread() for name in undone}
    logs, frames = open_tables(spark, sources, settings)
    fresh = [source for source in logs if not entries.get(source.name, Entry()).is_current(source, settings)]
    grown = {
        source.name: rows
        for source in fresh
        if (entry := entries.get(source.name)) and entry.reading == ledger.reading_digest(source, settings)
        if (rows := appended_rows(spark, source.file, entry.stamp)) is not None
    }
    change = Change(
        replaced=_left_their_table(entries, logs) | {name for name in undone if entries[name].dropped}
    )
    if fresh:
        log.info("Reading %s", listed([source.file.location.name for source in fresh], 3))
        orders = [entry.day_first for entry in entries.values() if entry.day_first is not None]
        change.found = scan(spark, fresh, frames | grown, settings, Erased.load(out), orders)
    reports = change.found.reports if change.found else {}
    total = Report.total(reports.values())
    # An export without rows must not pass for a quiet day, nor wipe out what it held before.
    if fresh and not total.events and (not events.has_rows or len(fresh) - len(grown) == len(logs)):
        raise no_events(listed([source.name for source in fresh], 3), total)
    if not total.events and not events.has_rows:
        raise CobuyError(f"{out} holds no events. Name a new or changed log with --events.")

    after = {name: entry for name, entry in entries.items() if name not in change.replaced or entry.dropped}
    for source in fresh:
        known = None if source.name in grown else entries.get(source.name)
        after[source.name] = Entry(
            stamp=source.file.stamp,
            reading=ledger.reading_digest(source, settings),
            settings=ledger.settings_digest(settings),
            day_first=day_first_of(reports[source.name]),
            has_history=bool(known and events.has_rows and _replace(change, events, source, known)),
        )
    changing = change.replaced | {source.name for source in fresh}
    during = entries | {name: entries.get(name, Entry()).unread() for name in changing}
    counts = _apply(spark, out, change, during, after, changing | undone, before_commit)
    if days := settings.input.retain_days:
        before_commit()
        counts.update(_retire(spark, events, days, as_of, set(reports)))

    counted = summary.counts(total, counts)
    notes = summary.readings(change.found.sources, reports) if change.found else []
    notes += summary.accounts(total, counted) + summary.unread(logs, changing, entries, settings)
    return Ingested(events.version(), counted, notes)


def drop(spark: SparkSession, out: Location, names: set[str], before_commit: Callable[[], None]) -> str:
    """Remove the rows of ingested files, and say what went. The files are skipped until they change."""
    entries = ledger.load(out)
    # The stamps stay, so that running the command again after a crash marks the right version of each file.
    undone = ledger.undone(out, entries)
    names = names | {name for name in undone if entries[name].dropped}
    during = entries | {name: entries[name].unread() for name in names | undone}
    after = during | {name: Entry(stamp=entries[name].stamp, dropped=True) for name in names}
    counts = _apply(spark, out, Change(replaced=names), during, after, names, before_commit)
    return (
        f"Dropped {counts['dropped']:,} events that only {listed(sorted(names), 3)} held. "
        f"{counts['events']:,} remain. The next run's lists will be built without them."
    )


def stored_descriptions(out: Location) -> pa.Table:
    """What the stored events say of their items."""
    file = ledger.folder(out) / "described.parquet"
    if file.exists():
        return described.from_stored(file.read_parquet())
    if any(entry.version >= 0 for entry in ledger.load(out).values()):
        raise ledger.lost(file)
    return described.DESCRIBED.empty_table()


def _replace(change: Change, events: Table, source: Source, known: Entry) -> bool:
    """Add to the change what a known file replaces. Returns whether some of its earlier events stay."""
    assert change.found is not None
    is_read_anew = known.stamp == source.file.stamp and not known.has_history
    if source.file.is_table or known.dropped or is_read_anew:
        change.replaced.add(source.name)
        return False
    new = change.found.events.where(F.col(SOURCE_FILE) == source.name)
    stored = read_table(new.sparkSession, events).where(F.array_contains(files_of(), source.name))
    change.periods[source.name], has_history = covered(
        source.name, stored, new, change.found.reports[source.name]
    )
    return has_history


def _apply(
    spark: SparkSession,
    out: Location,
    change: Change,
    during: dict[str, Entry],
    after: dict[str, Entry],
    touched: set[str],
    before_commit: Callable[[], None],
) -> Counter[str]:
    """Returns the numbers of events `added` and `dropped`, and of all `events`."""
    before_commit()
    ledger.save(out, during)
    with labeled(spark, "rejects"):
        _store_rejects(spark, Table(out, "rejects"), change, before_commit)
    with labeled(spark, "events"):
        counts = _store_events(spark, Table(out, "events"), change, before_commit)
    earlier = described.without_files(stored_descriptions(out), change.replaced)
    about_items = described.combine([earlier, change.found.described()] if change.found else [earlier])
    (ledger.folder(out) / "described.parquet").write_parquet(about_items)
    version = {"version": Table(out, "events").version()}
    ledger.save(
        out, after | {name: after[name].model_copy(update=version) for name in touched if name in after}
    )
    return counts


def _store_rejects(
    spark: SparkSession, rejects: Table, change: Change, before_commit: Callable[[], None]
) -> None:
    if (names := {*change.replaced, *change.periods}) and rejects.has_rows:
        before_commit()
        delta_table(spark, rejects).delete(F.col(SOURCE_FILE).isin(*names))
    if change.found and (
        any(report.rejected for report in change.found.reports.values()) or not rejects.open()
    ):
        before_commit()
        write_table(change.found.rejects, rejects, "append")


def _store_events(
    spark: SparkSession, events: Table, change: Change, before_commit: Callable[[], None]
) -> Counter[str]:
    """New events are added before old ones go, so that a crash between the two loses none."""
    size = before = events.count()
    total, changes, within = (
        Report.total(change.found.reports.values() if change.found else []),
        [],
        F.lit(True),
    )
    if change.found and total.events:
        timed = F.col(TIME).between(*map(period.at, total.span)) if total.span else F.lit(False)
        within = timed | F.col(TIME).isNull() if total.hours[NO_HOUR] else timed
        before_commit()
        add_events(events, distinct_events(change.found.events, total.events.total()), within)
        size = events.count()
        changes.append(change.found.events.withColumn("holds", F.lit(True)))
    file = F.col(SOURCE_FILE)
    losses = [file.isin(*change.replaced)] if change.replaced else []
    losses += [(file == name) & covers for name, covers in change.periods.items()]
    if losses and before:
        holdings = read_table(spark, events).select(*KEYS, F.explode(files_of()).alias(SOURCE_FILE))
        changes.append(holdings.where(reduce(or_, losses)).withColumn("holds", F.lit(False)))
    if before and (losses or size - before < total.events.total()):  # or else no stored event was read again
        before_commit()
        update_files(events, reduce(lambda a, b: a.union(b), changes), F.lit(True) if losses else within)
    return Counter(added=size - before, dropped=size - events.count(), events=events.count())


def _retire(
    spark: SparkSession, events: Table, days: float, as_of: datetime | None, read: set[str]
) -> dict[str, int]:
    """Delete the old events. Returns what that changes in the counts."""
    rows = read_table(spark, events)
    end = period.settled_end(rows, as_of)
    is_old = F.col(TIME) < period.at(end - int(days * DAY)) if end else F.lit(False)
    is_new = F.size(F.array_except(files_of(), F.lit(sorted(read)).cast("array<string>"))) == 0
    retired, new = rows.where(is_old).select(F.count("*"), F.count_if(is_new)).collect()[0]
    if retired:
        delta_table(spark, events).delete(is_old)
    return {"retired": retired, "retired_at_once": new, "events": -retired}


def _left_their_table(entries: Mapping[str, Entry], logs: Sequence[Source]) -> set[str]:
    """Files and folders that were read on their own, and whose Delta table now speaks for them."""
    tables = [source.name for source in logs if source.file.delta_table]
    return {name for name in entries if any(name.startswith(f"{table}/") for table in tables)} - {
        s.name for s in logs
    }
