"""New rows merged into `events` and `rejects`. Only the stored files that they touch are written again."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark import SparkContext

from cobuy.ingest import duplicates
from cobuy.ingest.cleaning.times import NO_HOUR, hours_of
from cobuy.ingest.cleaning.values import whole
from cobuy.ingest.duplicates import ALSO_IN, SOURCE
from cobuy.ingest.overlap import Overlap, find_overlap, read_spans
from cobuy.ingest.scan import NEW, REJECTED, STORED, Cell, Scan, by_kind, event_cells, shuffled
from cobuy.spark.arrow import from_bytes
from cobuy.store.delta import Table
from cobuy.store.location import Location
from cobuy.tables import TIME, USER

_NEWEST_FILE_ROWS, _FILE_ROWS = 60_000, 1_000_000
_BUCKET_ROWS = 1_500_000
_ROW_GROUP_ROWS = 50_000
_DONE = "done"


@dataclass(frozen=True)
class Change:
    """What is to happen to the stored rows."""

    out: Location
    dropped: frozenset[str]  # files whose rows go
    retire_before: int | None = None  # an hour

    def is_retired(self, hours: np.ndarray) -> np.ndarray:
        return (hours > NO_HOUR) & (hours < (NO_HOUR if self.retire_before is None else self.retire_before))


@dataclass
class Outcome:
    """Files to commit, and counts of events: `added`, `dropped`, `retired`, and added ones `kept`."""

    added: list[Location] = field(default_factory=list)
    removed: list[Location] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Outcome") -> None:
        self.added += other.added
        self.removed += other.removed
        self.counts.update(other.counts)

    def commit(self, table: Table, before_commit: Callable[[], None]) -> None:
        added, removed = (
            [f for f in files if f.parent == table.location] for files in (self.added, self.removed)
        )
        if added or removed or table.open() is None:
            before_commit()
            table.commit(added, removed)


def merge(context: SparkContext, change: Change, scan: Scan | None) -> Outcome:
    """Write the files that the next versions of both tables need."""
    files = Table(change.out, "events").files()
    spans = read_spans(files)
    overlap = find_overlap(scan, spans) if scan else Overlap()
    stored = [
        file
        for file, own in zip(files, spans, strict=True)
        if change.dropped or overlap.touches(own) or change.is_retired(own.first).any()
    ]
    stored += Table(change.out, "rejects").files() if change.dropped else []
    new_rows = sum(report.events.total() for report in scan.reports.values()) if scan else 0
    buckets = max(scan.buckets if scan else 1, math.ceil((new_rows + overlap.size(spans)) / _BUCKET_ROWS))

    def revisit(file: Location) -> Iterator[Cell]:
        if file.parent.name == "rejects":
            return _revisit_rejects(file, change)
        return _revisit_events(file, change, overlap, buckets)

    if scan and not stored and buckets <= 2 * scan.buckets:
        cells, buckets = scan.cells, scan.buckets
    elif stored or scan:
        tasks = min(max(1, len(stored)), max(context.defaultParallelism, buckets))
        cells = context.parallelize(stored, tasks).flatMap(revisit)
        if scan:
            cells = cells.union(scan.cells.flatMap(lambda cell: _rebucket(cell, buckets)))
        cells = shuffled(cells, buckets)
    else:
        return Outcome()
    total = Outcome()
    for outcome in context.runJob(cells, lambda bucket: [_write_bucket(bucket, change)], range(buckets)):
        total.add(outcome)
    return total


def _revisit_events(file: Location, change: Change, overlap: Overlap, buckets: int) -> Iterator[Cell]:
    """Send on the stored rows that may have new twins, and write back the others that stay."""
    with file.fs.open_input_file(file.path) as stream:
        parquet = pq.ParquetFile(stream, read_dictionary=[SOURCE, ALSO_IN])
        glance = parquet.read([SOURCE, ALSO_IN, TIME], use_threads=False)
        twins, retired = overlap.selects(glance[TIME], parquet), change.is_retired(hours_of(glance[TIME]))
        lists = (text for name in (SOURCE, ALSO_IN) for text in glance[name].unique().dictionary.to_pylist())
        if not (
            twins.any() or retired.any() or any(change.dropped & set(text.split("\n")) for text in lists)
        ):
            return
        rows = duplicates.from_stored(parquet.read(use_threads=False), change.dropped)
    held = duplicates.is_held(rows)
    yield from event_cells(STORED, rows.filter(held & twins), buckets)
    staying = rows.filter(held & ~twins & ~retired)
    written = _write_events(change.out, duplicates.as_stored(staying)) if len(staying) else []
    counts = Counter(dropped=int((~held).sum()), retired=int((held & retired & ~twins).sum()))
    yield (0, _DONE), Outcome(written, [file], counts)


def _revisit_rejects(file: Location, change: Change) -> Iterator[Cell]:
    gone = pc.is_in(file.read_parquet([SOURCE])[SOURCE], pa.array(change.dropped))
    if pc.any(gone).as_py():
        kept = file.read_parquet().filter(pc.invert(gone))
        yield (
            (0, _DONE),
            Outcome([Table(change.out, "rejects").write_file(kept)] if len(kept) else [], [file]),
        )


def _rebucket(cell: Cell, buckets: int) -> Iterator[Cell]:
    (_, kind), content = cell
    if kind == NEW:
        yield from event_cells(NEW, from_bytes(content), buckets)
    elif kind == REJECTED:
        yield cell


def _write_bucket(cells: Iterable[Cell], change: Change) -> Outcome:
    outcome, cells = Outcome(), list(cells)
    for (_, kind), content in cells:
        if kind == _DONE:
            outcome.add(content)
    tables = by_kind(cells)
    if REJECTED in tables:
        outcome.added.append(Table(change.out, "rejects").write_file(tables.pop(REJECTED)))
    if any(map(len, tables.values())):
        events = duplicates.distinct(pa.concat_tables(tables.values()))
        retired = change.is_retired(hours_of(events[TIME]))
        stored = tables.get(STORED, events[:0])
        staying = len(stored) - int(change.is_retired(hours_of(stored[TIME])).sum())
        outcome.counts.update(
            added=len(events) - len(stored), retired=int(retired.sum()), kept=int((~retired).sum()) - staying
        )
        outcome.added += _write_events(change.out, events.filter(~retired) if retired.any() else events)
    return outcome


def _write_events(out: Location, events: pa.Table) -> list[Location]:
    """Files cut by time, so that a late event touches few, and sorted by user, for quick look-ups."""
    if not len(events):
        return []
    events = events.combine_chunks()
    users = whole(events[USER]).dictionary_encode(null_encoding="encode")
    user_order = pc.rank(users.dictionary).to_numpy()[users.indices.to_numpy()].astype(np.uint32)
    by_time = np.argsort(hours_of(events[TIME]), kind="stable")
    files = []
    for rows in np.split(by_time, _cuts(len(events))):
        files.append(Table(out, "events").new_file())
        files[-1].write_parquet(
            events.take(rows[np.argsort(user_order[rows])]),
            row_group_size=_ROW_GROUP_ROWS,
            write_statistics=[USER, TIME],
            use_dictionary=[name for name in events.column_names if name not in (USER, TIME)],
        )
    return files


def _cuts(rows: int) -> list[int]:
    """Where files begin. The newest rows get the smallest, as late events mostly fall among them."""
    cuts, size = [], _NEWEST_FILE_ROWS
    while rows > 2 * size:
        rows -= size
        cuts.append(rows)
        size = min(4 * size, _FILE_ROWS)
    return cuts[::-1]
