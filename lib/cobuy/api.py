"""cobuy on DataFrames, in the caller's Spark session. docs/python.md has examples."""

import os
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from graphframes import GraphFrame
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cobuy import tables
from cobuy.analyze.projections import projection
from cobuy.config import Settings
from cobuy.engine.blocks import Engine
from cobuy.errors import CobuyError
from cobuy.evaluate import compare as comparing
from cobuy.graph import stored
from cobuy.graph.build import build_graph, require_interest
from cobuy.graph.log import Log, read_log
from cobuy.ingest.catalog.known import GIVEN, Catalog, updated
from cobuy.ingest.inputs import frame_catalog
from cobuy.ingest.unstored import items_among, read_frame
from cobuy.models import model_of
from cobuy.models.hybrid.custom import pack_signal
from cobuy.models.hybrid.model import Hybrid
from cobuy.pipeline.experiment import trial_of
from cobuy.pipeline.fitted import Fitted
from cobuy.pipeline.saved import load_model, save_model
from cobuy.recommend import item_rows, recommender
from cobuy.recommend.best_sellers import best_seller_tables
from cobuy.recommend.placement import MAIN, REORDERS
from cobuy.spark import arrow
from cobuy.spark.internals import in_session
from cobuy.spark.interpreter import require_cobuy
from cobuy.spark.session import add_jars, borrowed
from cobuy.spark.steps import step
from cobuy.store.location import Location

__all__ = ["Recommender", "compare", "fit", "load", "load_graph", "projection"]

SettingsLike = Settings | Mapping[str, Any] | None
UsersLike = DataFrame | Iterable[str | int] | None


@dataclass(frozen=True)
class Recommender:
    """A fitted model. Its frames have the columns of the tables of the same names, but for `run_id`."""

    _fitted: Fitted

    @property
    def settings(self) -> Settings:
        return self._fitted.settings

    @property
    def graph(self) -> GraphFrame:
        frame = self._fitted.graph.frame
        return GraphFrame(frame.vertices, frame.edges.select(tables.EDGES.names))

    def recommendations(
        self, users: UsersLike = None, events: DataFrame | None = None, placement: str | None = None
    ) -> DataFrame:
        """Lists for all known users, or else for the given `users` and those of `events`.

        `events` is a log like any other. It is added to what the model knows of its users, and fits nothing.
        """
        return self._ask(
            lambda: self._fitted.lists(placement or MAIN, self._users(users), self._read(events))
        )

    def reorders(self, users: UsersLike = None, events: DataFrame | None = None) -> DataFrame:
        """Customers' own items, for the same users as `recommendations`."""
        return self.recommendations(users, events, REORDERS)

    def rank(
        self, pairs: DataFrame, events: DataFrame | None = None, placement: str | None = None
    ) -> DataFrame:
        """The given pairs of a user and an item as rows of `recommendations`, but for items that the rules block."""
        return self._ask(
            lambda: self._fitted.rank(
                read_frame(pairs, self.settings)[0], self._read(events), placement or MAIN
            )
        )

    def audience(self, selectors: str | Sequence[str], size: int, each: bool = False) -> DataFrame:
        """(audience, rank, user_id, score): the `size` likeliest buyers of the items together, or of `each`."""
        return self._ask(
            lambda: self._fitted.audience(
                [selectors] if isinstance(selectors, str) else selectors, size, each
            )
        )

    def evaluate(self, events: DataFrame) -> DataFrame:
        """The rows of `metrics`, on events that the model was not fitted on."""
        return self._ask(lambda: self._fitted.evaluate(read_frame(events, self.settings)[0]))

    def similar_items(self) -> DataFrame:
        found = item_rows.similar_items(self._fitted.graph, self._fitted.recommender.relations(), "")
        return arrow.from_tables(self._fitted.spark, found.rdd(), tables.SIMILAR_ITEMS).drop(tables.RUN)

    def popular_items(self) -> DataFrame:
        return self._best_sellers("popular_items")

    def trending_items(self) -> DataFrame:
        return self._best_sellers("trending_items")

    def save(self, path: str | os.PathLike[str]) -> None:
        """To a new folder or URI, which `load` opens. It holds the users' histories."""
        with step(self._fitted.spark, "save"):
            save_model(self._fitted, Location.of(path))

    def _ask(self, answer: Callable[[], DataFrame]) -> DataFrame:
        with step(self._fitted.spark, "answer"):
            return answer().drop(tables.RUN)

    def _read(self, events: DataFrame | None) -> DataFrame | None:
        return None if events is None else read_frame(events, self.settings)[0]

    def _users(self, users: UsersLike) -> DataFrame | None:
        if users is None:
            return None
        if not isinstance(users, DataFrame):
            ids = [users] if isinstance(users, str) else list(map(str, users))
            users = arrow.from_table(self._fitted.spark, pa.table({tables.USER: pa.array(ids, pa.string())}))
        if tables.USER not in users.columns and len(users.columns) > 1:
            raise CobuyError(f"The users need a column user_id, and have {', '.join(users.columns)}.")
        column = users[tables.USER] if tables.USER in users.columns else users[0]
        return users.select(F.trim(column.cast("string")).alias(tables.USER))

    def _best_sellers(self, name: str) -> DataFrame:
        made = best_seller_tables(self._fitted.graph, self._fitted.recommender.main.rules, self.settings, "")
        found = made.get(name, tables.SCHEMAS[name].empty_table()).cast(tables.SCHEMAS[name])
        return arrow.from_table(self._fitted.spark, found.drop_columns(tables.RUN))


def fit(
    events: DataFrame,
    items: DataFrame | None = None,
    settings: SettingsLike = None,
    signals: Mapping[str, DataFrame] | None = None,
) -> Recommender:
    """Fit a model on a log and a catalog, whose columns are recognized as in files. Nothing is stored.

    `signals` are blended with the model's own. Each has item_id and score, and may have user_id or similar_item_id.
    """
    chosen, spark = _settings(settings), events.sparkSession
    model = model_of(chosen)
    if signals and not isinstance(model, Hybrid):
        raise CobuyError(f"Model {model.name} blends no signals. Use hybrid.")
    _prepare(spark)
    with step(spark, "fit"):
        log = _log(events, items, chosen)
        graph = require_interest(build_graph(Engine.of(spark, chosen.engine), log, chosen))
        # Computed now, while the step's frames are cached and the caller's are as they were.
        graph.frame = GraphFrame(graph.frame.vertices.localCheckpoint(), graph.frame.edges.localCheckpoint())
        _ = graph.baskets
        recommender.placements_of(graph, chosen)
        if signals:
            custom = (pack_signal(graph, name, frame) for name, frame in signals.items())
            model = Hybrid(chosen, dict(ChainMap(*custom)))
        fitted = recommender.Recommender.fit(graph, model)
    kept = replace(fitted, matrices={name: each.persist() for name, each in fitted.matrices.items()})
    return Recommender(Fitted(kept, log.aliases, log.user_aliases))


def load(spark: SparkSession, path: str | os.PathLike[str]) -> Recommender:
    """The model that an OUT serves, or one that was saved."""
    _prepare(spark, [path])
    return Recommender(load_model(spark, Location.of(path)))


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


def _prepare(spark: SparkSession, paths: Sequence[object] = ()) -> None:
    add_jars(spark, paths)
    require_cobuy(spark)


def _settings(settings: SettingsLike) -> Settings:
    chosen = settings if isinstance(settings, Settings) else Settings().changed(settings or {})
    model_of(chosen).check()
    return chosen


def _log(events: DataFrame, items: DataFrame | None, settings: Settings) -> Log:
    stored_rows, about_items = read_frame(events, settings)
    given = GIVEN.empty_table()
    if items is not None:
        given = updated(given, frame_catalog(items, settings, items_among(stored_rows)))
    return read_log(stored_rows, Catalog(given, about_items, settings), settings.graph)
