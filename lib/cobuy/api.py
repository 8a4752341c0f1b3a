"""cobuy on DataFrames, in the caller's Spark session. docs/python.md has examples."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphframes import GraphFrame
from pyspark.sql import DataFrame, SparkSession

from cobuy import ingest, tables
from cobuy.analyze.projections import projection
from cobuy.config import Settings
from cobuy.engine.blocks import Engine
from cobuy.engine.matrix import Matrix
from cobuy.evaluate import compare as comparing
from cobuy.graph import stored
from cobuy.graph.build import build_graph
from cobuy.graph.graph import Graph
from cobuy.graph.log import Log, shuffle_log
from cobuy.graph.storage import open_graph
from cobuy.models import model_of
from cobuy.pipeline.experiment import trial_of
from cobuy.recommend import rows
from cobuy.recommend.blend import Blend
from cobuy.recommend.learning import learn_blend
from cobuy.recommend.lists import make_lists
from cobuy.recommend.relations import make_relations
from cobuy.recommend.rules import Rules, make_rules
from cobuy.spark import arrow
from cobuy.spark.session import with_jars
from cobuy.store.location import Location

__all__ = ["Recommender", "compare", "fit", "load_graph", "projection"]

SettingsLike = Settings | Mapping[str, Any] | None


@dataclass(frozen=True)
class Recommender:
    """A fitted model. Its frames have the columns of the tables of the same names, but for `run_id`."""

    settings: Settings
    _graph: Graph
    _fitted: Mapping[str, Matrix]
    _blend: Blend | None
    _rules: Rules

    @property
    def graph(self) -> GraphFrame:
        return self._graph.frame

    def recommendations(self) -> DataFrame:
        lists = make_lists(self._graph, self._fitted, self._blend, self._rules, self.settings)
        found = rows.recommendations(self._graph, lists, self.settings.model.name, "")
        return arrow.from_tables(self._spark, found.rdd(), tables.RECOMMENDATIONS).drop(tables.RUN)

    def similar_items(self) -> DataFrame:
        found = rows.similar_items(self._graph, make_relations(self._graph, self._rules, self.settings), "")
        return arrow.from_tables(self._spark, found.rdd(), tables.SIMILAR_ITEMS).drop(tables.RUN)

    def popular_items(self) -> DataFrame:
        found = rows.catalog_tables(self._graph, self._rules, self.settings, "")["popular_items"]
        return arrow.from_table(self._spark, found.drop_columns(tables.RUN))

    @property
    def _spark(self) -> SparkSession:
        return self._graph.engine.spark


def fit(events: DataFrame, items: DataFrame | None = None, settings: SettingsLike = None) -> Recommender:
    """Fit a model on a log and a catalog, whose columns are recognized as in files. Nothing is stored."""
    chosen = _settings(settings)
    graph = open_graph(build_graph(_log(events, items, None, chosen), chosen))
    fitted = {name: matrix.persist() for name, matrix in model_of(chosen).fit(graph, chosen).items()}
    return Recommender(chosen, graph, fitted, learn_blend(graph, chosen)[0], make_rules(graph, chosen))


def compare(
    events: DataFrame,
    items: DataFrame | None = None,
    settings: SettingsLike = None,
    models: Sequence[str] = (),
    test: DataFrame | None = None,
) -> DataFrame:
    """Accuracy on a split of `events`, or on `test`. By default, of the settings' model and of popularity."""
    chosen = _settings(settings)
    trial = trial_of(_log(events, items, test, chosen), chosen)
    names = models or list(dict.fromkeys([chosen.model.name, "popular"]))
    return arrow.from_table(events.sparkSession, comparing.compare(trial, chosen, names))


def load_graph(
    spark: SparkSession, out: str | os.PathLike[str], *, neighbors: bool = False, purchases: bool = False
) -> GraphFrame:
    """The served run's graph.

    With `neighbors`, `also_bought` is added as SIMILAR edges. With `purchases`, there is one PURCHASES edge
    for each purchase, with its `timestamp`, in place of one for each user and item.
    """
    return stored.served_graph(with_jars(spark), Location.of(out), neighbors, purchases)


def _settings(settings: SettingsLike) -> Settings:
    return settings if isinstance(settings, Settings) else Settings().changed(settings or {})


def _log(events: DataFrame, items: DataFrame | None, test: DataFrame | None, settings: Settings) -> Log:
    engine = Engine.of(with_jars(events.sparkSession), settings.engine)
    given = ingest.read_frames(events, items, settings)
    test_rows = None if test is None else ingest.read_frames(test, None, settings).events
    return shuffle_log(engine, given.events, given.catalog, settings.graph, test=test_rows)
