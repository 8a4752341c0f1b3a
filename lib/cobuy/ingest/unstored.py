"""The same cleaning for a caller's DataFrames and for files that are not to be stored."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession

from cobuy.config import Settings
from cobuy.ingest import duplicates
from cobuy.ingest.catalog import build as catalog
from cobuy.ingest.cleaning.report import Report, no_events
from cobuy.ingest.inputs import Sources, frame_rows, frame_source, open_tables, read_catalog
from cobuy.ingest.layouts.names import Vocabulary
from cobuy.ingest.readers.files import File
from cobuy.ingest.readers.sources import Source, reading
from cobuy.ingest.scan import NEW, Cell, by_kind, scan
from cobuy.store.erased import Erased
from cobuy.tables import ITEMS

_FRAME = File("the DataFrame")


@dataclass(frozen=True)
class Unstored:
    events: "RDD[pa.Table]"  # the distinct good rows, with the columns of `events`
    catalog: pa.Table


def read_frames(events: DataFrame, items: DataFrame | None, settings: Settings) -> Unstored:
    given = ITEMS.empty_table()
    if items is not None:
        with reading(_FRAME.name, "catalog"):
            rows = frame_rows(_FRAME, items, Vocabulary.of_catalog(settings))
            given = catalog.build(_FRAME.name, [rows], settings).items
    source = frame_source(_FRAME, events, Vocabulary.of_log(settings))
    return _read(events.sparkSession, [source], {source.name: events}, given, settings)


def read_sources(spark: SparkSession, sources: Sources, settings: Settings) -> Unstored:
    given = read_catalog(spark, sources.items, settings).items if sources.items else ITEMS.empty_table()
    return _read(spark, *open_tables(spark, sources.events, settings), given, settings)


def _read(
    spark: SparkSession,
    sources: Sequence[Source],
    frames: Mapping[str, DataFrame],
    items: pa.Table,
    settings: Settings,
) -> Unstored:
    found = scan(spark, sources, frames, settings, Erased())
    total = Report.total(found.reports.values())
    if not total.events:
        raise no_events(sources[0].name, total)
    return Unstored(
        found.cells.mapPartitions(_distinct), catalog.with_described(items, found.described, settings)
    )


def _distinct(cells: Iterable[Cell]) -> Iterator[pa.Table]:
    if events := by_kind(cells).get(NEW):
        yield duplicates.distinct(events)
