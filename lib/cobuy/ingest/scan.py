"""Reading and cleaning on Spark, in one pass over the files."""

import math
import pickle
import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import pyarrow as pa
from pyspark.errors import PythonException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cobuy.config.inputs import InputSettings
from cobuy.errors import CobuyError
from cobuy.ingest import joins, readers
from cobuy.ingest.catalog import described
from cobuy.ingest.cleaning.checks import check, revise
from cobuy.ingest.cleaning.clean import clean, edge_events
from cobuy.ingest.cleaning.report import Report
from cobuy.ingest.layouts.vocabulary import Vocabulary
from cobuy.ingest.readers.delimited import OpenQuoteError
from cobuy.ingest.readers.source import Rows, Source, reading
from cobuy.ingest.readers.table import frame_batches
from cobuy.spark.arrow import from_bytes, from_table, gather, spark_schema, to_bytes
from cobuy.spark.steps import cached, labeled
from cobuy.store.erased import Erased
from cobuy.tables import ALSO_IN, EVENTS, REJECTS, SOURCE_FILE, conformed

# A task yields its results as a few large cells, which Spark caches far faster than it would their rows.
_CELLS = pa.schema({"kind": pa.string(), "source": pa.string(), "cell": pa.binary()})
_EVENTS = pa.schema(field for field in EVENTS if field.name != ALSO_IN)
_TASK_BYTES, _MIN_TASK_BYTES = 64 << 20, 2 << 20


@dataclass(frozen=True)
class Scan:
    sources: list[Source]
    reports: dict[str, Report]
    cells: DataFrame

    @cached_property
    def events(self) -> DataFrame:
        """The good rows, duplicates included, with the columns of `events` but for `also_in`."""
        rows = self._rows("events", _EVENTS)
        edges = [
            _of_file(rest, name, _EVENTS) for name, each in self.reports.items() for rest in edge_events(each)
        ]
        if not edges:
            return rows
        return rows.union(from_table(rows.sparkSession, pa.concat_tables(edges).combine_chunks()).coalesce(1))

    @property
    def rejects(self) -> DataFrame:
        return self._rows("rejects", REJECTS)

    def described(self) -> pa.Table:
        """What the rows say of their items."""
        says = any(map(described.describes, Report.total(self.reports.values()).roles))
        rows = self.cells.where(F.col("kind") == "described").toLocalIterator() if says else []
        return described.combine(from_bytes(row.cell) for row in rows)

    def _rows(self, kind: str, schema: pa.Schema) -> DataFrame:
        def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                for source, cell in zip(batch["source"], batch["cell"], strict=True):
                    yield from _of_file(from_bytes(cell.as_buffer()), source.as_py(), schema).to_batches(
                        50_000
                    )

        return self.cells.where(F.col("kind") == kind).mapInArrow(unpack, spark_schema(schema))


def _of_file(rows: pa.Table, name: str, schema: pa.Schema) -> pa.Table:
    return conformed(rows.append_column(SOURCE_FILE, pa.repeat(name, len(rows))), schema)


def scan(
    spark: SparkSession,
    sources: Sequence[Source],
    frames: Mapping[str, DataFrame],
    settings: InputSettings,
    erased: Erased,
    earlier_orders: Iterable[bool] = (),
    earlier_guests: Iterable[str] = (),
) -> Scan:
    """Clean every row, and raise if a file is not fit to store. `frames` holds the tables among them."""
    known, guests = set(earlier_orders), frozenset(earlier_guests)
    day_first = settings.input.day_first if settings.input.day_first is not None else known == {True}
    current = [replace(source, day_first=day_first, guests=guests) for source in sources]
    while True:
        cells, reports = (
            cached(_cells(spark, current, frames, settings, erased)),
            defaultdict[str, Report](Report),
        )
        with labeled(spark, "parse"), _tasks_errors():
            for row in cells.where(F.col("kind") == "report").collect():
                reports[row.source].add(pickle.loads(row.cell))
        revised = revise(current, reports, settings.input, known)
        if revised == current:
            check(reports, settings)
            return Scan(current, reports, cells)
        current = revised


def _cells(
    spark: SparkSession,
    sources: list[Source],
    frames: Mapping[str, DataFrame],
    settings: InputSettings,
    erased: Erased,
) -> DataFrame:
    vocabulary, files = (
        Vocabulary.of_log(settings),
        [source for source in sources if source.name not in frames and not source.parts],
    )
    cores, weight = spark.sparkContext.defaultParallelism, sum(source.weight for source in files)
    # As many tasks as memory asks for, in whole rounds of the cores, unless the input is tiny.
    tasks = max(1, min(weight // _MIN_TASK_BYTES, math.ceil(weight / _TASK_BYTES / cores) * cores))
    pieces = [piece for source in files for piece in source.pieces(math.ceil(weight / tasks) or 1)]
    pieces.sort(key=lambda piece: -piece.source.weight)
    # With its own id, no plan equals a cached one whose files have changed since.
    cleaned = partial(_cleaned, settings, erased, uuid.uuid4())

    def of_files(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for task in (number for batch in batches for number in batch["id"].to_pylist()):
            for piece in pieces[task::tasks]:
                yield from cleaned(piece.source, readers.read(piece, vocabulary))

    def of_frame(source: Source) -> DataFrame:
        names = source.top_columns(frames[source.name].columns)
        needed = frames[source.name].select([f"`{name.replace('`', '``')}`" for name in names])
        return (needed.coalesce(1) if source.layout.inherit else needed).mapInArrow(
            lambda batches: cleaned(source, frame_batches(source, batches)), spark_schema(_CELLS)
        )

    def of_join(source: Source) -> DataFrame:
        return joins.joined_frame(spark, source, frames, vocabulary).mapInArrow(
            lambda batches: cleaned(source, map(partial(joins.joined_rows, source), gather(iter(batches)))),
            spark_schema(_CELLS),
        )

    parts = [of_join(s) if s.parts else of_frame(s) for s in sources if s.parts or s.name in frames]
    if files:
        parts.append(spark.range(tasks, numPartitions=tasks).mapInArrow(of_files, spark_schema(_CELLS)))
    return reduce(lambda left, right: left.union(right), parts)


@contextmanager
def _tasks_errors() -> Iterator[None]:
    """The files of a join are read before it, where a fault has no report to travel in."""
    try:
        yield
    except PythonException as error:
        if found := re.findall(r"^cobuy\.[\w.]+Error: (.+)$", str(error), re.MULTILINE):
            raise CobuyError(found[-1]) from error
        raise


def _cleaned(
    settings: InputSettings, erased: Erased, _: uuid.UUID, source: Source, batches: Iterable[Rows]
) -> Iterator[pa.RecordBatch]:
    def cell(kind: str, content: bytes) -> pa.RecordBatch:
        return pa.record_batch([[kind], [source.name], [content]], schema=_CELLS)

    report = Report()
    try:
        with reading(source.name, "input"):
            for part in clean(source, batches, settings.input, erased):
                report.add(part.report)
                tables = {"events": part.events, "rejects": part.rejects, "described": part.described}
                yield from (cell(kind, to_bytes(rows)) for kind, rows in tables.items() if len(rows))
    except CobuyError as error:
        report.error, report.cut_in_quotes = CobuyError(str(error)), isinstance(error, OpenQuoteError)
    yield cell("report", pickle.dumps(report))
