"""The ingest stage: what is new or changed goes into `events` and `rejects`, exactly once."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import SparkSession

from cobuy.config import Settings
from cobuy.errors import CobuyError
from cobuy.ingest import ledger, summary
from cobuy.ingest.catalog import build as catalog
from cobuy.ingest.catalog import described
from cobuy.ingest.cleaning.checks import day_first_of
from cobuy.ingest.cleaning.report import Report, no_events
from cobuy.ingest.inputs import Sources, open_tables, read_catalog
from cobuy.ingest.layouts.names import listed
from cobuy.ingest.ledger import Entry
from cobuy.ingest.merge import Change, Outcome, merge
from cobuy.ingest.readers.files import TABLE, matches, resolved
from cobuy.ingest.readers.sources import Source
from cobuy.ingest.scan import Scan, scan
from cobuy.store.delta import Table
from cobuy.store.erased import Erased
from cobuy.store.location import Location
from cobuy.tables import ITEMS

log = logging.getLogger(__name__)

_CATALOG, _DESCRIBED = "catalog.parquet", "described.parquet"


@dataclass(frozen=True)
class Ingested:
    events_version: int
    catalog: pa.Table
    counts: dict[str, int]
    notes: list[str]


def ingest(
    spark: SparkSession,
    out: Location,
    sources: Sources,
    settings: Settings,
    before_commit: Callable[[], None],
) -> Ingested:
    events, entries = Table(out, "events"), ledger.load(out)
    given = read_catalog(spark, sources.items, settings) if sources.items else None
    logs, frames = open_tables(spark, sources.events, settings)
    fresh = [source for source in logs if not entries.get(source.name, Entry()).is_current(source, settings)]
    found = None
    if fresh:
        log.info("Reading %s", listed([source.file.location.name for source in fresh], 3))
        orders = [entry.day_first for entry in entries.values() if entry.day_first is not None]
        frames = {source.name: frames[source.name] for source in fresh if source.name in frames}
        found = scan(spark, fresh, frames, settings, Erased.load(out), orders)
    total = Report.total(found.reports.values() if found else [])
    nothing_at_all = not total.events and not _state(events)[1]
    # An export without rows must not pass for a quiet day, nor wipe out what it held before.
    if fresh and (nothing_at_all or (not total.events and len(fresh) == len(logs))):
        raise no_events(listed([source.name for source in fresh], 3), total)
    if nothing_at_all:
        raise CobuyError(f"{out} holds no events. Name a new or changed log with --events.")

    gone = _left_their_table(entries, logs)
    after = {name: entry for name, entry in entries.items() if name not in gone} | _entries(found, settings)
    changing = gone | {source.name for source in fresh}
    change = Change(out, frozenset(changing & entries.keys()), _retire_before(after, settings))
    outcome = _apply(spark, change, found, entries | dict.fromkeys(changing, Entry()), after, before_commit)

    if given:
        (ledger.folder(out) / _CATALOG).write_parquet(given.items)
    version, size = _state(events)
    counts = summary.counts(total, outcome.counts, size)
    notes = summary.readings(found.sources, found.reports) if found else []
    notes += summary.accounts(total, counts) + _unread(logs, changing, entries, settings)
    return Ingested(version, _catalog(out, settings), counts, notes + (given.notes if given else []))


def drop(spark: SparkSession, out: Location, names: set[str], before_commit: Callable[[], None]) -> str:
    """Remove the rows of ingested files, and say what went. The files are skipped until they change."""
    entries = ledger.load(out)
    change = Change(out, frozenset(names))
    after = entries | {name: Entry(stamp=entries[name].stamp, dropped=True) for name in names}
    # The stamps stay, so that running the command again after a crash marks the right version of each file.
    during = entries | {name: Entry(stamp=entries[name].stamp) for name in names}
    outcome = _apply(spark, change, None, during, after, before_commit)
    return (
        f"Dropped {outcome.counts['dropped']:,} events that only {listed(sorted(names), 3)} held. "
        f"{_state(Table(out, 'events'))[1]:,} remain. The next run's lists will be built without them."
    )


def ingested_files(out: Location, paths: Sequence[str]) -> set[str]:
    """The ingested files that paths, folders or globs name. They need not exist any more."""
    entries = ledger.load(out)
    return {name for path in paths for name in _ingested_as(path, entries, out)}


def _ingested_as(path: str, entries: Mapping[str, Entry], out: Location) -> list[str]:
    pattern = path if path.startswith(TABLE) else resolved(path).uri
    names = [name for name in entries if matches(pattern, name)]
    same_name = [name for name in entries if name.rpartition("/")[2] == path]
    if not names and len(same_name) != 1:
        held = listed(same_name or sorted(entries, reverse=True), 5) or "none"
        raise CobuyError(f"{out} has no rows from {pattern}. The files that it holds: {held}.")
    return names or same_name


def load_catalog(
    spark: SparkSession, out: Location, sources: Sources, settings: Settings, remember: bool = True
) -> pa.Table:
    """The catalog among `sources`, or else the last one that OUT was given, with what the stored log adds."""
    if not sources.items:
        return _catalog(out, settings)
    given = read_catalog(spark, sources.items, settings).items
    if remember:
        (ledger.folder(out) / _CATALOG).write_parquet(given)
    return _catalog(out, settings, given)


def _apply(
    spark: SparkSession,
    change: Change,
    found: Scan | None,
    during: dict[str, Entry],
    after: dict[str, Entry],
    before_commit: Callable[[], None],
) -> Outcome:
    out = change.out
    outcome = merge(spark.sparkContext, change, found)
    before_commit()
    ledger.save(out, during)
    for name in ("rejects", "events"):
        outcome.commit(Table(out, name), before_commit)
    if change.dropped or (found and len(found.described)):
        earlier = described.without_files(_kept(out, _DESCRIBED, described.DESCRIBED), change.dropped)
        about_items = described.combine([earlier, found.described] if found else [earlier])
        (ledger.folder(out) / _DESCRIBED).write_parquet(about_items)
    ledger.save(out, after)
    return outcome


def _entries(found: Scan | None, settings: Settings) -> dict[str, Entry]:
    if found is None:
        return {}
    return {
        source.name: Entry(
            stamp=source.file.stamp,
            reading=ledger.reading_digest(source, settings),
            settings=ledger.settings_digest(settings),
            day_first=day_first_of(found.reports[source.name]),
            end_hour=ledger.end_hour(found.reports[source.name]),
        )
        for source in found.sources
    }


def _left_their_table(entries: Mapping[str, Entry], logs: Sequence[Source]) -> set[str]:
    """A Delta table deletes rows by dropping files. A file that leaves a plain folder was only archived."""
    tables = {source.file.delta_table for source in logs} - {None}
    inside = {
        name for name in entries if any(name == table or name.startswith(f"{table}/") for table in tables)
    }
    return inside - {source.name for source in logs}


def _retire_before(entries: Mapping[str, Entry], settings: Settings) -> int | None:
    ends = [entry.end_hour for entry in entries.values() if entry.end_hour is not None]
    days = settings.input.retain_days
    return int(max(ends) - days * 24) if ends and days else None


def _unread(
    logs: Sequence[Source], changing: Collection[str], entries: Mapping[str, Entry], settings: Settings
) -> list[str]:
    """Notes on the files that this run did not read."""
    named, digest = {source.name for source in logs}, ledger.settings_digest(settings)
    skipped = named.difference(changing)
    dropped = sorted(name for name in skipped if entries[name].dropped)
    others = [
        name for name, entry in entries.items() if name not in named and entry.settings not in ("", digest)
    ]
    notes = []
    if unchanged := len(skipped) - len(dropped):
        notes.append(f"Files already ingested and unchanged: {unchanged:,}.")
    if dropped:
        notes.append(f"Dropped earlier, and skipped until changed: {listed(dropped, 3)}.")
    if others and logs:
        notes.append(
            f"Read earlier with other input settings, and kept so unless given to --events: "
            f"{listed(others, 3)}."
        )
    return notes


def _catalog(out: Location, settings: Settings, given: pa.Table | None = None) -> pa.Table:
    items = _kept(out, _CATALOG, ITEMS) if given is None else given
    return catalog.with_described(items, _kept(out, _DESCRIBED, described.DESCRIBED), settings)


def _kept(out: Location, name: str, schema: pa.Schema) -> pa.Table:
    file = ledger.folder(out) / name
    return file.read_parquet().cast(schema) if file.exists() else schema.empty_table()


def _state(table: Table) -> tuple[int, int]:
    """A table's version and its number of rows."""
    opened = table.open()
    if opened is None:
        return -1, 0
    return opened.version(), sum(pa.table(opened.get_add_actions())["num_records"].to_pylist())
