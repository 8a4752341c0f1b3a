"""The same cleaning for a caller's DataFrames and for files that are not to be stored."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from cobuy.config import Settings
from cobuy.ingest import catalog, duplicates
from cobuy.ingest.files import File
from cobuy.ingest.inputs import frame_rows, frame_source, locate, open_tables
from cobuy.ingest.names import Vocabulary
from cobuy.ingest.report import Report, no_events
from cobuy.ingest.scan import NEW, Cell, by_kind, scan
from cobuy.ingest.sources import Source, reading
from cobuy.spark.arrow import from_tables
from cobuy.store.erased import Erased
from cobuy.tables import EVENTS

_FRAME = File("the DataFrame")


def standardize(frame: DataFrame, settings: Settings) -> DataFrame:
    """A log's distinct good rows, with the columns of `events`."""
    source = frame_source(_FRAME, frame, Vocabulary.of_log(settings))
    return _events(frame.sparkSession, [source], {source.name: frame}, settings)


def read_events(spark: SparkSession, path: str, settings: Settings) -> DataFrame:
    """Like `standardize`, for whatever `--events` takes."""
    return _events(spark, *open_tables(spark, locate([path], None, settings).events, settings), settings)


def standardize_catalog(frame: DataFrame, settings: Settings) -> pa.Table:
    """A catalog, with the columns of `items`."""
    with reading(_FRAME.name, "catalog"):
        rows = frame_rows(_FRAME, frame, Vocabulary.of_catalog(settings))
        return catalog.build(_FRAME.name, [rows], settings).items


def _events(
    spark: SparkSession, sources: Sequence[Source], frames: Mapping[str, DataFrame], settings: Settings
) -> DataFrame:
    found = scan(spark, sources, frames, settings, Erased())
    total = Report.total(found.reports.values())
    if not total.events:
        raise no_events(sources[0].name, total)
    return from_tables(spark, found.cells.mapPartitions(_distinct), EVENTS)


def _distinct(cells: Iterable[Cell]) -> Iterator[pa.Table]:
    if events := by_kind(cells).get(NEW):
        yield duplicates.distinct(events)
