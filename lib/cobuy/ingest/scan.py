"""Reading and cleaning on Spark: one pass over the files, and one shuffle that makes duplicates meet."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession

from cobuy.config.inputs import InputSettings
from cobuy.errors import CobuyError
from cobuy.ingest import duplicates
from cobuy.ingest.catalog import described
from cobuy.ingest.cleaning.checks import check, revise
from cobuy.ingest.cleaning.clean import clean
from cobuy.ingest.cleaning.report import Report
from cobuy.ingest.layouts.names import Vocabulary
from cobuy.ingest.readers.delimited import OpenQuoteError
from cobuy.ingest.readers.sources import Piece, Rows, Source, arrow_rows, pieces, read, reading, top_columns
from cobuy.spark.arrow import from_bytes, to_bytes, to_tables
from cobuy.store.erased import Erased

# A cell is ((bucket, kind), content). The bucket after the last one gathers what the driver needs to know.
Cell = tuple[tuple[int, str], Any]
NEW, STORED, REJECTED, _REPORT, _DESCRIBED = "new", "stored", "rejected", "report", "described"

_BUCKET_BYTES = 64 << 20
_MIN_TASK_BYTES = 2 << 20


@dataclass(frozen=True)
class Scan:
    sources: list[Source]
    reports: dict[str, Report]
    described: pa.Table
    cells: "RDD[Cell]"
    buckets: int


def scan(
    spark: SparkSession,
    sources: Sequence[Source],
    frames: Mapping[str, DataFrame],
    settings: InputSettings,
    erased: Erased,
    earlier_orders: Iterable[bool] = (),
) -> Scan:
    """Clean every row, and raise if a file is not fit to store. `frames` holds the tables among them."""
    known = set(earlier_orders)
    day_first = settings.input.day_first if settings.input.day_first is not None else known == {True}
    current = [replace(source, day_first=day_first) for source in sources]
    while True:
        found = _scan_once(spark, current, frames, settings, erased)
        revised = revise(current, found.reports, settings.input, known)
        if revised == current:
            check(found.reports, settings)
            return found
        current = revised


def event_cells(kind: str, events: pa.Table, buckets: int) -> Iterator[Cell]:
    for bucket, part in duplicates.buckets(events, buckets):
        yield (bucket, kind), to_bytes(part)


def shuffled(cells: "RDD[Cell]", partitions: int) -> "RDD[Cell]":
    return cells.partitionBy(partitions, itemgetter(0))


def by_kind(cells: Iterable[Cell]) -> dict[str, pa.Table]:
    """One bucket's events and rejects."""
    parts = defaultdict(list)
    for (_, kind), content in cells:
        if kind in (NEW, STORED, REJECTED):
            parts[kind].append(from_bytes(content))
    return {kind: pa.concat_tables(tables) for kind, tables in parts.items()}


def _scan_once(
    spark: SparkSession,
    sources: list[Source],
    frames: Mapping[str, DataFrame],
    settings: InputSettings,
    erased: Erased,
) -> Scan:
    context = spark.sparkContext
    cores = context.defaultParallelism
    buckets = _task_count(sum(source.weight for source in sources), cores)
    piece_bytes = math.ceil(sum(source.weight for source in sources) / buckets) or 1
    buckets = max(buckets, cores) if frames else buckets
    vocabulary = Vocabulary.of_log(settings)

    def cells_of(source: Source, batches: Iterable[Rows]) -> Iterator[Cell]:
        report = Report()
        try:
            with reading(source.name, "input"):
                for number, cleaned in enumerate(clean(source, batches, settings.input, erased)):
                    report.add(cleaned.report)
                    if len(cleaned.events):
                        yield from event_cells(NEW, duplicates.held_by(cleaned.events, source.name), buckets)
                    if len(cleaned.rejects):
                        yield ((report.read + number) % buckets, REJECTED), to_bytes(cleaned.rejects)
                    if len(cleaned.described):
                        yield (buckets, _DESCRIBED), to_bytes(cleaned.described)
        except CobuyError as error:
            report.error, report.cut_in_quotes = CobuyError(str(error)), isinstance(error, OpenQuoteError)
        yield (buckets, _REPORT), (source.name, report)

    parts = [
        piece for source in sources if source.name not in frames for piece in pieces(source, piece_bytes)
    ]
    tasks = _balanced(parts, buckets)
    cells = context.parallelize(tasks, len(tasks)).flatMap(
        lambda task: (cell for piece in task for cell in cells_of(piece.source, read(piece, vocabulary)))
    )
    for source in (source for source in sources if source.name in frames):
        cells = cells.union(_frame_cells(source, frames[source.name], vocabulary, cells_of))
    cells = shuffled(cells, buckets + 1)
    [(reports, about_items)] = context.runJob(cells, _gather, [buckets])
    reports = {source.name: reports.get(source.name, Report()) for source in sources}
    return Scan(sources, reports, from_bytes(about_items), cells, buckets)


def _task_count(weight: int, cores: int) -> int:
    """As many tasks as memory asks for, in whole rounds of the cores, unless the input is tiny."""
    return max(1, min(weight // _MIN_TASK_BYTES, math.ceil(weight / _BUCKET_BYTES / cores) * cores))


def _balanced(parts: list[Piece], count: int) -> list[list[Piece]]:
    parts = sorted(parts, key=lambda piece: -piece.source.weight)
    return [parts[first::count] for first in range(max(1, min(count, len(parts))))]


def _frame_cells(
    source: Source,
    frame: DataFrame,
    vocabulary: Vocabulary,
    cells_of: Callable[[Source, Iterable[Rows]], Iterator[Cell]],
) -> "RDD[Cell]":
    names = top_columns(source, frame.columns, vocabulary)
    needed = frame.select([f"`{name.replace('`', '``')}`" for name in names])
    tables = to_tables(needed.coalesce(1) if "status" in source.roles else needed)
    return tables.mapPartitions(
        lambda parts: cells_of(source, (arrow_rows(source, part, vocabulary) for part in parts))
    )


def _gather(cells: Iterable[Cell]) -> Iterator[tuple[dict[str, Report], bytes]]:
    reports: dict[str, Report] = defaultdict(Report)

    def descriptions() -> Iterator[pa.Table]:
        for (_, kind), content in cells:
            if kind == _REPORT:
                reports[content[0]].add(content[1])
            else:
                yield from_bytes(content)

    about_items = described.combine(descriptions())
    yield dict(reports), to_bytes(about_items)
