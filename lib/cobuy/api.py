"""cobuy on DataFrames, in the caller's Spark session. docs/python.md has examples."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from graphframes import GraphFrame
from pyspark.sql import DataFrame, SparkSession

from cobuy import tables
from cobuy.analyze.projections import projection
from cobuy.config import Settings
from cobuy.engine.blocks import Engine, together
from cobuy.evaluate import compare as comparing
from cobuy.graph import stored
from cobuy.graph.build import build_graph, require_interest
from cobuy.graph.log import Log, read_log
from cobuy.ingest.catalog.known import GIVEN, Catalog, updated
from cobuy.ingest.inputs import frame_catalog
from cobuy.ingest.unstored import read_frame
from cobuy.models import model_of
from cobuy.pipeline.experiment import trial_of
from cobuy.recommend import item_rows, recommender, rows
from cobuy.recommend.rules import make_rules
from cobuy.spark import arrow
from cobuy.spark.internals import in_session
from cobuy.spark.interpreter import require_cobuy
from cobuy.spark.session import add_jars, borrowed
from cobuy.spark.steps import step
from cobuy.store.location import Location

__all__ = ["Recommender", "compare", "fit", "load_graph", "projection"]

SettingsLike = Settings | Mapping[str, Any] | None


@dataclass(frozen=True)
class Recommender:
    """A fitted model. Its frames have the columns of the tables of the same names, but for `run_id`."""

    settings: Settings
    _fitted: recommender.Recommender

    @property
    def graph(self) -> GraphFrame:
        return self._fitted.graph.frame

    def recommendations(self) -> DataFrame:
        found = rows.recommendations(self._fitted.graph, self._fitted.lists(), self.settings.model.name, "")
        return arrow.from_tables(self._spark, found.rdd(), tables.RECOMMENDATIONS).drop(tables.RUN)

    def similar_items(self) -> DataFrame:
        found = item_rows.similar_items(self._fitted.graph, self._fitted.relations(), "")
        return arrow.from_tables(self._spark, found.rdd(), tables.SIMILAR_ITEMS).drop(tables.RUN)

    def popular_items(self) -> DataFrame:
        found = item_rows.catalog_tables(self._fitted.graph, self._fitted.rules, self.settings, "")[
            "popular_items"
        ]
        return arrow.from_table(self._spark, found.drop_columns(tables.RUN))

    @property
    def _spark(self) -> SparkSession:
        return self._fitted.graph.engine.spark


def fit(events: DataFrame, items: DataFrame | None = None, settings: SettingsLike = None) -> Recommender:
    """Fit a model on a log and a catalog, whose columns are recognized as in files. Nothing is stored."""
    chosen, spark = _settings(settings), events.sparkSession
    _prepare(spark)
    with step(spark, "fit"):
        graph = require_interest(
            build_graph(Engine.of(spark, chosen.engine), _log(events, items, chosen), chosen)
        )
        fitted = recommender.Recommender.fit(graph, chosen, make_rules(graph, chosen))
        # Packed now, while the step's frames are cached and the caller's are as they were.
        together(graph.history, graph.user_keys).map(len).collect()
        _ = graph.baskets
    return Recommender(
        chosen, replace(fitted, matrices={name: each.persist() for name, each in fitted.matrices.items()})
    )


def compare(
    events: DataFrame,
    items: DataFrame | None = None,
    settings: SettingsLike = None,
    models: Sequence[str] = (),
    test: DataFrame | None = None,
) -> DataFrame:
    """Accuracy on a split of `events`, or on `test`. By default, of the settings' model and of popularity."""
    chosen = _settings(settings)
    names = models or list(dict.fromkeys([chosen.model.name, "popular"]))
    _prepare(events.sparkSession)
    with step(events.sparkSession, "compare"):
        trial = trial_of(
            _log(events, items, chosen), chosen, None if test is None else read_frame(test, chosen)[0]
        )
        return arrow.from_table(events.sparkSession, comparing.compare(trial, chosen, names))


def load_graph(
    spark: SparkSession, out: str | os.PathLike[str], *, neighbors: bool = False, purchases: bool = False
) -> GraphFrame:
    """The served run's graph.

    With `neighbors`, `also_bought` is added as SIMILAR edges. With `purchases`, there is one PURCHASES edge
    for each purchase, with its `timestamp`, in place of one for each user and item.
    """
    with borrowed(spark, [out]) as lent:
        graph = stored.served_graph(lent, Location.of(out), neighbors, purchases)
        return GraphFrame(in_session(spark, graph.vertices), in_session(spark, graph.edges))


def _prepare(spark: SparkSession) -> None:
    add_jars(spark)
    require_cobuy(spark)


def _settings(settings: SettingsLike) -> Settings:
    chosen = settings if isinstance(settings, Settings) else Settings().changed(settings or {})
    model_of(chosen).check()
    return chosen


def _log(events: DataFrame, items: DataFrame | None, settings: Settings) -> Log:
    given = (
        GIVEN.empty_table() if items is None else updated(GIVEN.empty_table(), frame_catalog(items, settings))
    )
    stored_rows, about_items = read_frame(events, settings)
    return read_log(stored_rows, Catalog(given, about_items, settings), settings.graph)
