"""Graphs and splits that are made in memory, for `compare`, `tune` and the Python API. Nothing is stored."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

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
from cobuy.ingest.inputs import read_catalog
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
        engine, test = Engine.of(spark, settings.engine), settings.evaluate.test
        rows = (
            source.given(ingest.read_events(spark, events[0], settings))
            if events
            else source.stored(engine, files)
        )
        test_rows = source.given(ingest.read_events(spark, test, settings)) if test else None
        catalog = (
            read_catalog(spark, sources.items, settings).items
            if items
            else ingest.load_catalog(spark, out, None, settings)
        )
        yield shuffle_log(engine, rows, catalog, settings.graph, as_of, test_rows)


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
