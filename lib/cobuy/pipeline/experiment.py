"""Graphs and splits that are made in memory, for `compare`, `tune` and the Python API. Nothing is stored."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

import pyarrow as pa
from pyspark import RDD
from pyspark.sql import SparkSession

from cobuy import ingest
from cobuy.config import Settings
from cobuy.engine.blocks import Engine
from cobuy.errors import CobuyError
from cobuy.evaluate.trial import Trial, hold_out
from cobuy.graph import source
from cobuy.graph.build import HELD_OUT
from cobuy.graph.log import Log, shuffle_log
from cobuy.graph.splits import choose_split
from cobuy.graph.storage import open_graph
from cobuy.spark import arrow
from cobuy.spark.session import session
from cobuy.store.delta import Table
from cobuy.store.location import Location

log = logging.getLogger(__name__)


@contextmanager
def opened_log(
    out: Location,
    settings: Settings,
    events: Sequence[str],
    items: str | None,
    as_of: datetime | None,
    verbose: bool,
) -> Iterator[Log]:
    """The given logs alone, or else the events that OUT holds."""
    sources, files = ingest.locate(events, items, settings), Table(out, "events").files()
    if not events and not files:
        raise CobuyError(f"{out} holds no events. Name a log with --events.")
    with session(verbose, [out, *events, items]) as spark:
        engine = Engine.of(spark, settings.engine)
        if events:
            given = ingest.read_sources(spark, sources, settings)
            rows, catalog = given.events, given.catalog
        else:
            rows, catalog = (
                source.stored(engine, files),
                ingest.load_catalog(spark, out, sources, settings, remember=False),
            )
        yield shuffle_log(engine, rows, catalog, settings.graph, as_of, given_test(spark, settings))


def given_test(spark: SparkSession, settings: Settings) -> "RDD[pa.Table] | None":
    """The events of the file that `evaluate.test` names."""
    path = settings.evaluate.test
    return (
        ingest.read_sources(spark, ingest.locate([path], None, settings), settings).events if path else None
    )


def trial_of(events: Log, settings: Settings) -> Trial:
    earlier, note = hold_out(events, settings)
    if earlier is None:
        raise CobuyError(note)
    log.info(note)
    held_out = arrow.from_tables(events.blocks.axis.engine.spark, earlier.held_out.rdd(), HELD_OUT)
    return Trial.of(open_graph(earlier), held_out, settings)


def validation_of(events: Log, settings: Settings) -> Trial:
    """A second split, of the events that the evaluation's split leaves to learn from."""
    sides = choose_split(events, settings.evaluate).sides
    earlier = replace(
        events, blocks=events.blocks.map(lambda block: block.where(sides(block)[0])), has_test=False
    )
    return trial_of(
        earlier, settings.changed({"evaluate.seed": settings.evaluate.seed + 1, "evaluate.test": None})
    )
