"""Logs and splits for `compare`, `tune` and the Python API. Nothing is stored."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from pyspark.sql import DataFrame, SparkSession

from cobuy.config import Settings
from cobuy.engine.blocks import Engine
from cobuy.errors import CobuyError
from cobuy.evaluate.trial import Trial
from cobuy.graph.log import Log, read_log
from cobuy.graph.splits import split_log
from cobuy.ingest.catalog.known import GIVEN, Catalog, updated
from cobuy.ingest.inputs import locate, logged_items, read_catalog
from cobuy.ingest.stage import stored_descriptions
from cobuy.ingest.unstored import read_sources
from cobuy.operate.migration import is_outdated
from cobuy.operate.writing import writing
from cobuy.pipeline.inputs import Inputs
from cobuy.spark.session import session
from cobuy.spark.steps import step
from cobuy.store.delta import Table
from cobuy.store.frames import read_table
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
    sources, stored = locate(events, items, settings), Table(out, "events")
    if not events and not stored.has_rows:
        raise CobuyError(f"{out} holds no events. Name a log with --events.")
    with session(verbose, [out, *events, items, settings.evaluate.test]) as spark, step(spark, "experiment"):
        if events:
            (rows, about_items), given = read_sources(spark, sources.events, settings), GIVEN.empty_table()
        else:
            if is_outdated(out):
                with writing(out):
                    log.info("Brought %s to this version's format", out)
            rows, about_items, given = (
                read_table(spark, stored),
                stored_descriptions(out),
                Inputs.served(out, bool(items)).catalog,
            )
        if sources.items:
            logged = logged_items(spark, sources.events, settings, out)
            given = updated(given, read_catalog(spark, sources.items, settings, logged)[0])
        yield read_log(rows, Catalog(given, about_items, settings), settings.graph, as_of)


def given_test(spark: SparkSession, settings: Settings) -> DataFrame | None:
    """The events of the file that `evaluate.test` names."""
    path = settings.evaluate.test
    return read_sources(spark, locate([path], None, settings).events, settings)[0] if path else None


def trial_of(events: Log, settings: Settings, test: DataFrame | None = None) -> Trial:
    """The split that a run would evaluate on, or one with `test` as its held-out events."""
    spark = events.events.sparkSession
    test = given_test(spark, settings) if test is None else test
    split = split_log(events.without_crawlers(), settings.evaluate, test)
    trial = Trial.of(Engine.of(spark, settings.engine), split, settings)
    log.info("Held out for evaluation: %s.", split.description)
    return trial


def validation_of(events: Log, settings: Settings) -> Trial:
    """A second split, of the events that the evaluation's split leaves to learn from."""
    train = (
        events if settings.evaluate.test else split_log(events.without_crawlers(), settings.evaluate).train
    )
    return trial_of(
        train, settings.changed({"evaluate.seed": settings.evaluate.seed + 1, "evaluate.test": None})
    )
