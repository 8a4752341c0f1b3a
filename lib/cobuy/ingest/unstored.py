"""The same cleaning for a caller's DataFrames and for files that are not to be stored."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from cobuy.config import Settings
from cobuy.ingest.catalog.columns import LoggedItems
from cobuy.ingest.cleaning.report import Report, no_events
from cobuy.ingest.events import distinct_events
from cobuy.ingest.inputs import open_tables
from cobuy.ingest.layouts.vocabulary import Vocabulary
from cobuy.ingest.logs import settle
from cobuy.ingest.readers.source import SAMPLE_ROWS, Source
from cobuy.ingest.readers.table import FRAME, frame_source
from cobuy.ingest.scan import scan
from cobuy.spark.steps import cached
from cobuy.store.erased import Erased
from cobuy.tables import ITEM

Unstored = tuple[DataFrame, pa.Table]  # rows as in `events`, and what they say of their items


def read_frame(events: DataFrame, settings: Settings) -> Unstored:
    vocabulary, frames = Vocabulary.of_log(settings), {FRAME.name: events}
    sources = settle([frame_source(FRAME, events, vocabulary)], frames, vocabulary)
    return _read(events.sparkSession, sources, frames, settings)


def read_sources(spark: SparkSession, sources: Sequence[Source], settings: Settings) -> Unstored:
    return _read(spark, *open_tables(spark, sources, settings), settings)


def _read(
    spark: SparkSession, sources: Sequence[Source], frames: Mapping[str, DataFrame], settings: Settings
) -> Unstored:
    found = scan(spark, sources, frames, settings, Erased())
    if not (total := Report.total(found.reports.values())).events:
        raise no_events(sources[0].name, total)
    return cached(distinct_events(found.events, total.events.total())), found.described()


def items_among(events: DataFrame) -> LoggedItems:
    """Some of the items of cleaned events, which tell a catalog's id column."""
    return lambda: [row[ITEM] for row in events.select(ITEM).dropna().limit(SAMPLE_ROWS).collect()]
