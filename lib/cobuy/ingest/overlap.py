"""Which stored events may equal new ones. Late events are scattered, and must not make us rewrite history."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cobuy.ingest.cleaning.report import Report
from cobuy.ingest.cleaning.times import HOUR, NO_HOUR, hours_of, micros_of
from cobuy.ingest.cleaning.values import flags
from cobuy.ingest.duplicates import FINGERPRINTED, fingerprints
from cobuy.ingest.scan import NEW, Cell, Scan
from cobuy.spark.arrow import from_bytes
from cobuy.store.location import Location
from cobuy.tables import TIME

_MAX_FINGERPRINTS = 2_000_000  # 32 MB, which pass through the driver


def _none() -> np.ndarray:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Spans:
    """A stored file's runs of rows: the first hour, the last hour and the size of each."""

    first: np.ndarray
    last: np.ndarray
    rows: np.ndarray

    def meeting(self, hours: np.ndarray) -> np.ndarray:
        """Which runs reach over any of these sorted hours."""
        return np.searchsorted(hours, self.first) < np.searchsorted(hours, self.last, side="right")


@dataclass(frozen=True)
class Overlap:
    """The new rows' hours that stored files reach over. The hours are sorted."""

    quiet_hours: np.ndarray = field(default_factory=_none)  # their new rows are known by time and fingerprint
    times: np.ndarray = field(default_factory=_none)
    fingerprints: np.ndarray = field(default_factory=_none)
    busy_hours: np.ndarray = field(default_factory=_none)  # any stored row in these may have a new twin

    def touches(self, spans: Spans) -> bool:
        return bool(spans.meeting(self.quiet_hours).any() or spans.meeting(self.busy_hours).any())

    def size(self, stored: Sequence[Spans]) -> int:
        """About the most stored rows that it selects."""
        return len(self.fingerprints) + sum(int(s.rows[s.meeting(self.busy_hours)].sum()) for s in stored)

    def selects(self, times: pa.ChunkedArray, stored: pq.ParquetFile) -> np.ndarray:
        """Which rows of a stored file may have a new twin. Their times alone often rule that out."""
        selected, suspect = _among(hours_of(times), self.busy_hours), _among(micros_of(times), self.times)
        if suspect.any():
            own = fingerprints(stored.read(FINGERPRINTED, use_threads=False).filter(suspect))
            selected[suspect] |= _among(own, self.fingerprints)
        return selected


def _among(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    return flags(pc.is_in(pa.array(values), pa.array(others)))


def find_overlap(scan: Scan, stored: Sequence[Spans]) -> Overlap:
    rows: Counter[int] = Report.total(scan.reports.values()).hours
    hours = np.array(sorted(rows), np.int64)
    covered = np.zeros(len(hours), bool)
    for spans in stored:
        for start, end in zip(
            hours.searchsorted(spans.first), hours.searchsorted(spans.last, "right"), strict=True
        ):
            covered[start:end] = True
    hours = np.array(sorted(hours[covered], key=lambda hour: rows[hour]), np.int64)
    fits = np.cumsum([rows[hour] for hour in hours]) <= _MAX_FINGERPRINTS
    quiet, busy = np.sort(hours[fits]), np.sort(hours[~fits])
    if not len(quiet):
        return Overlap(busy_hours=busy)

    def of_cell(cell: Cell) -> Iterator[np.ndarray]:
        if cell[0][1] == NEW:
            events = from_bytes(cell[1])
            events = events.filter(_among(hours_of(events[TIME]), quiet))
            yield np.stack([micros_of(events[TIME]), fingerprints(events)])

    found = scan.cells.context.runJob(scan.cells.flatMap(of_cell), list, range(scan.buckets))
    times, prints = np.hstack(found)
    return Overlap(quiet, times, prints, busy)


def read_spans(files: Sequence[Location]) -> list[Spans]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(_spans, files))


def _spans(file: Location) -> Spans:
    metadata = file.parquet_metadata()
    place = metadata.schema.names.index(TIME)
    spans = []
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        times = group.column(place).statistics
        if times is None:
            spans += [(NO_HOUR, NO_HOUR, 0), (NO_HOUR + 1, -NO_HOUR, group.num_rows)]
            continue
        if times.null_count:
            spans.append((NO_HOUR, NO_HOUR, times.null_count))
        if times.has_min_max:
            spans.append((times.min_raw // HOUR, times.max_raw // HOUR, times.num_values))
    return Spans(*np.array(spans, np.int64).reshape(-1, 3).T)
