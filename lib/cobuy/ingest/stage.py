"""The ingest stage: what is new or changed goes into `events` and `rejects`, exactly once."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from cobuy.config import Settings
from cobuy.errors import CobuyError
from cobuy.ingest import ledger, summary
from cobuy.ingest.catalog import described
from cobuy.ingest.changes import Change
from cobuy.ingest.cleaning.checks import day_first_of
from cobuy.ingest.cleaning.report import no_events
from cobuy.ingest.inputs import open_tables
from cobuy.ingest.layouts.names import listed
from cobuy.ingest.ledger import Entry
from cobuy.ingest.readers.source import Source
from cobuy.ingest.readers.table import appended_rows
from cobuy.ingest.scan import scan
from cobuy.spark.steps import labeled
from cobuy.store.delta import Table
from cobuy.store.erased import Erased
from cobuy.store.location import Location

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ingested:
    events_version: int | None
    counts: dict[str, int]
    notes: list[str]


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
    grown = _appended(spark, fresh, entries, settings)
    dropped_again = {name for name in undone if entries[name].dropped}
    change = Change(spark, out, before_commit, replaced=_left_their_table(entries, logs) | dropped_again)
    if fresh:
        log.info("Reading %s", listed([source.file.location.name for source in fresh], 3))
        orders = [entry.day_first for entry in entries.values() if entry.day_first is not None]
        guests = {user for entry in entries.values() for user in entry.guests}
        change.found = scan(spark, fresh, frames | grown, settings, Erased.load(out), orders, guests)
    reports = change.found.reports if change.found else {}
    total = change.total
    # An export without rows must not pass for a quiet day, nor wipe out what it held before.
    if fresh and not total.events and (not events.has_rows or len(fresh) - len(grown) == len(logs)):
        raise no_events(listed([source.name for source in fresh], 3), total)
    if not total.events and not events.has_rows:
        raise CobuyError(f"{out} holds no events. Name a new or changed log with --events.")

    after = {name: entry for name, entry in entries.items() if name not in change.replaced or entry.dropped}
    for source in change.found.sources if change.found else []:
        known = None if source.name in grown else entries.get(source.name)
        after[source.name] = Entry(
            stamp=source.file.stamp,
            reading=ledger.reading_digest(source, settings),
            settings=ledger.settings_digest(settings),
            day_first=day_first_of(reports[source.name]),
            guests=sorted(source.guests),
            has_history=bool(known and events.has_rows and _replace(change, source, known)),
        )
    changing = change.replaced | {source.name for source in fresh}
    during = entries | {name: entries.get(name, Entry()).unread() for name in changing}
    counts = _apply(change, during, after, changing | undone)
    if days := settings.input.retain_days:
        counts.update(change.retire(days, as_of))

    counted = summary.counts(total, counts)
    notes = summary.readings(change.found.sources, reports) if change.found else []
    notes += summary.accounts(total, counted) + summary.unread(logs, changing, entries, settings)
    return Ingested(events.version(), counted, notes)


def drop(spark: SparkSession, out: Location, names: set[str], before_commit: Callable[[], None]) -> str:
    """Remove the rows of ingested files, and say what went. The files are skipped until they change."""
    entries = ledger.load(out)
    undone = ledger.undone(out, entries)
    names = names | {name for name in undone if entries[name].dropped}
    # The stamps stay, so that running the command again after a crash marks the right version of each file.
    during = entries | {name: entries[name].unread() for name in names | undone}
    after = during | {name: Entry(stamp=entries[name].stamp, dropped=True) for name in names}
    counts = _apply(Change(spark, out, before_commit, replaced=names), during, after, names)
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


def _appended(
    spark: SparkSession, fresh: Sequence[Source], entries: Mapping[str, Entry], settings: Settings
) -> dict[str, DataFrame]:
    """The new rows of each Delta table that has only grown since it was read."""
    found = {}
    for source in fresh:
        entry = entries.get(source.name, Entry())
        if not source.parts and entry.reading == ledger.reading_digest(source, settings):
            found[source.name] = appended_rows(spark, source.file, entry.stamp)
    return {name: rows for name, rows in found.items() if rows is not None}


def _replace(change: Change, source: Source, known: Entry) -> bool:
    """Add to the change what a known file replaces. Returns whether some of its earlier events stay."""
    is_read_anew = known.stamp == source.file.stamp and not known.has_history
    if source.file.is_table or known.dropped or is_read_anew:
        change.replaced.add(source.name)
        return False
    return change.replace_period(source.name)


def _apply(
    change: Change, during: dict[str, Entry], after: dict[str, Entry], touched: set[str]
) -> Counter[str]:
    """Make the change, with the ledger as it should be `during` and `after` it. Returns its counts."""
    out, earlier = change.out, described.without_files(stored_descriptions(change.out), change.replaced)
    change.before_commit()
    ledger.save(out, during)
    with labeled(change.spark, "rejects"):
        change.store_rejects()
    with labeled(change.spark, "events"):
        counts = change.store_events()
    about_items = described.combine([earlier, change.found.described()] if change.found else [earlier])
    (ledger.folder(out) / "described.parquet").write_parquet(about_items)
    version = change.events.version()
    stamped = {name: after[name].model_copy(update={"version": version}) for name in touched & after.keys()}
    ledger.save(out, after | stamped)
    return counts


def _left_their_table(entries: Mapping[str, Entry], logs: Sequence[Source]) -> set[str]:
    """Files and folders that were read on their own, and whose Delta table now speaks for them."""
    tables = [source.name for source in logs if source.file.delta_table]
    inside = {name for name in entries if any(name.startswith(f"{table}/") for table in tables)}
    return inside - {source.name for source in logs}
