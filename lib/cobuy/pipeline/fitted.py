"""A fitted model, ready to answer. The Python API, `cobuy score` and `cobuy audience` all ask this."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from cobuy import tables
from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.errors import CobuyError
from cobuy.evaluate.accuracy import list_metrics
from cobuy.evaluate.metrics import as_table
from cobuy.evaluate.pages import page_metrics
from cobuy.evaluate.trial import Trial, held_out_pairs
from cobuy.graph import identity, kinds
from cobuy.graph.edges import PAIR
from cobuy.graph.graph import Graph
from cobuy.graph.log import Log, Survey
from cobuy.graph.products import Products, by_product
from cobuy.graph.returns import itemize_refunds
from cobuy.graph.users import Users, as_matrix, with_known_events
from cobuy.ingest.catalog.described import DESCRIBED
from cobuy.ingest.catalog.known import GIVEN, Catalog
from cobuy.ingest.layouts.names import listed
from cobuy.recommend import rows
from cobuy.recommend.audience import audiences
from cobuy.recommend.placement import MAIN, REORDERS
from cobuy.recommend.recommender import Recommender
from cobuy.recommend.selectors import select_items
from cobuy.spark import arrow
from cobuy.spark.steps import cached
from cobuy.store.erased import Erased
from cobuy.tables import ITEM, USER

log = logging.getLogger(__name__)

_SCORED = pa.schema({USER: pa.string(), "dst": pa.int64(), "score": pa.float64(), "popularity": pa.float64()})


@dataclass(frozen=True)
class Fitted:
    """`events` are rows like those of the table `events`. Frames come back with the columns of the tables."""

    recommender: Recommender
    item_aliases: pa.Table
    user_aliases: DataFrame | None
    run_id: str = ""
    erased: Erased = field(default_factory=Erased)

    @property
    def graph(self) -> Graph:
        return self.recommender.graph

    @property
    def settings(self) -> Settings:
        return self.recommender.settings

    @property
    def spark(self) -> SparkSession:
        return self.graph.engine.spark

    def lists(
        self, name: str = MAIN, users: DataFrame | None = None, events: DataFrame | None = None
    ) -> DataFrame:
        """A list for each of the given users and those of the events, or else for all that the fit knew."""
        placement, asked = self.recommender.placement(name), self._users(users, events)
        if asked.history is not self.graph.history:  # a share of all users says nothing of a few
            placement = replace(placement, max_share=1)
        lists = self.recommender.ranker(asked.history).lists({name: placement}).map(itemgetter(name))
        if name == REORDERS:
            return self._frame(rows.reorders(asked, lists, self.run_id), tables.REORDERS)
        found = rows.recommendations(asked, lists, self.settings.model.name, self.run_id)
        return self._frame(found, tables.RECOMMENDATIONS)

    def rank(self, pairs: DataFrame, events: DataFrame | None = None, name: str = MAIN) -> DataFrame:
        """Every given pair whose item the rules allow. Those that the model cannot score come last."""
        rules, graph = self.recommender.placement(name).rules, self.graph
        pairs = cached(self._conformed(pairs.select(PAIR).dropna()).distinct())
        users = self._users(pairs.select(USER), events)
        shared = graph.engine.broadcast(rules)

        def table(scores: csr_array, keys: pa.Array) -> pa.Table:
            rules, items = shared.value, scores.indices
            columns = keys.take(csr.row_numbers(scores)), items, scores.data * rules.multipliers[items]
            return pa.table([*columns, rules.popularity[items]], _SCORED.names).cast(_SCORED)

        matrix = users.pack(pairs, []).map(
            lambda packed, history: as_matrix(packed, history.pairs.shape), users.history
        )
        scored = self._frame(
            self.recommender.ranker(users.history).scores_at(matrix).map(table, users.keys), _SCORED
        )
        blocked = arrow.from_table(
            self.spark, pa.table({ITEM: graph.item_keys.filter(rules.multipliers == 0)})
        )
        allowed = pairs.join(blocked, ITEM, "left_anti").join(graph.item_ids, ITEM, "left")
        if rules.has_allow_list:
            allowed = allowed.where(F.col("dst").isNotNull())
        found = allowed.join(scored, [USER, "dst"], "left").fillna(0, ["score", "popularity"])
        is_fallback = F.col("score") == 0
        order = Window.partitionBy(USER).orderBy(is_fallback, F.desc("score"), F.desc("popularity"), ITEM)
        schema = arrow.spark_schema(tables.RECOMMENDATIONS)
        made = {
            "rank": F.row_number().over(order),
            "source": F.when(is_fallback, tables.FALLBACK).otherwise(self.settings.model.name),
            **{name: F.lit(None).cast(schema[name].dataType) for name in ("because_item_id", "shares")},
            tables.RUN: F.lit(self.run_id),
        }
        return found.withColumns(made).select(schema.names)

    def audience(self, selectors: Sequence[str], size: int, each: bool) -> DataFrame:
        if size < 1:
            raise CobuyError(f"An audience cannot have {size} customers. Ask for 1 or more.")
        named = [select_items(self.graph, [selector], "The audience") for selector in selectors]
        if idle := [selector for selector, items in zip(selectors, named, strict=True) if not items.any()]:
            raise CobuyError(
                f"No item matches {listed(idle, 5)}. Give item ids, or selectors such as brand=Acme."
            )
        items, rules = np.any(named, axis=0), self.recommender.main.rules
        blocked = self.graph.item_keys.filter(items & (rules.multipliers == 0)).to_pylist()
        if len(blocked) == items.sum():
            why = listed(pc.unique(rules.reasons.filter(items)).to_pylist())
            raise CobuyError(f"The shop's rules block all of these items ({why}), so they have no audience.")
        if blocked:
            log.warning("Left out, since the shop's rules block them: %s.", listed(blocked, 10))
        name = None if each else " ".join(selectors)
        return audiences(
            self.recommender, Users.of_graph(self.graph), items & (rules.multipliers > 0), size, name
        )

    def evaluate(self, events: DataFrame) -> DataFrame:
        """The rows of `metrics`, on events that came after the fit."""
        test = self._log(events)
        relevant = (
            (tables.PURCHASE,) if self.graph.strongest == kinds.PURCHASE else (tables.CART, tables.VIEW)
        )
        pairs = held_out_pairs(self.graph.engine, test, relevant)
        if pairs.where("relevant").isEmpty():
            raise CobuyError(f"The test events hold no customer's {' or '.join(relevant)} to evaluate on.")
        trial = Trial.on(self._users(pairs.select(USER), None), pairs, is_given=False)
        metrics = list_metrics(trial, self.recommender)[0] + page_metrics(
            self.graph, self.settings, test, relevant
        )
        return arrow.from_table(self.spark, as_table(metrics, self.run_id))

    def _users(self, users: DataFrame | None, events: DataFrame | None) -> Users:
        if users is None and events is None:
            return Users.of_graph(self.graph)
        given = self._log(
            arrow.from_table(self.spark, tables.EVENTS.empty_table()) if events is None else events
        )
        asked = given.events.select(USER)
        if users is not None:
            asked = asked.union(self._by_person(users.select(USER)))
        asked = cached(asked.dropna().distinct())
        return Users.of_log(self.graph, with_known_events(self.graph, given, asked), asked)

    def _log(self, events: DataFrame) -> Log:
        events = self._conformed(events)
        if (survey := Survey.of(events)).has_itemless:
            survey = Survey.of(events := itemize_refunds(events))
        catalog = Catalog(GIVEN.empty_table(), DESCRIBED.empty_table(), self.settings)
        return Log(events, survey, catalog, self._products, self.item_aliases)

    @property
    def _products(self) -> Products:
        return Products.of(
            GIVEN.empty_table(), self.settings.graph.model_copy(update={"parent_column": None})
        )

    def _conformed(self, rows: DataFrame) -> DataFrame:
        """Under the ids that the fit knew its items and people by."""
        rows = by_product(rows, self.item_aliases)
        return self._by_person(by_product(rows, self._products.aliases(rows)))

    def _by_person(self, rows: DataFrame) -> DataFrame:
        if erased := self.erased:
            rows = rows.mapInArrow(
                lambda batches: (batch.filter(pc.invert(erased.matches(batch[USER]))) for batch in batches),
                rows.schema,
            )
        return rows if self.user_aliases is None else identity.by_person(rows, self.user_aliases)

    def _frame(self, found: Blocks[pa.Table], schema: pa.Schema) -> DataFrame:
        return arrow.from_tables(self.spark, found.rdd(), schema)
