"""A graph of the training events, the pairs held out of it, and a model's score on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import add, attrgetter

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from cobuy import tables
from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks, Engine
from cobuy.engine.hashing import hash_fraction
from cobuy.errors import CobuyError
from cobuy.evaluate.metrics import Totals, per_user
from cobuy.evaluate.ratings import rating_errors
from cobuy.graph import kinds
from cobuy.graph.build import build_graph
from cobuy.graph.edges import PAIR, interactions, is_among
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.graph.log import Log
from cobuy.graph.splits import Split
from cobuy.graph.vertices import with_ids
from cobuy.recommend.lists import Lists
from cobuy.recommend.recommender import Recommender
from cobuy.recommend.rules import Rules, make_rules
from cobuy.spark.steps import cached, labeled
from cobuy.tables import ITEM, RATING, USER

FEWEST_TEST_USERS = 10
_SAMPLE_SEED = 1 << 30  # apart from the seeds that choose the blend's users


class TooSmallError(CobuyError):
    """The log is too small to split."""


@dataclass(frozen=True)
class Held:
    """A block of users' held-out items."""

    pairs: csr_array  # those that lists should hold
    relevant: NDArray  # how many each user has, with items that the graph lacks
    ratings: csr_array  # low ones too


@dataclass(frozen=True)
class Trial:
    graph: Graph
    rules: Rules
    held: Blocks[Held]

    @classmethod
    def of(
        cls,
        engine: Engine,
        split: Split,
        settings: Settings,
        prepare: Callable[[Graph], Graph] = lambda graph: graph,
    ) -> "Trial":
        pairs = cached(_test_pairs(engine, split.test, split.relevant_events))
        with labeled(engine.spark, "test users"):
            users = pairs.where("relevant").select(USER).distinct().count()
        if users < (fewest := 1 if split.is_given else FEWEST_TEST_USERS):
            raise _too_small(split, f"gives {users} test users, and it takes {fewest}")
        if not any(split.train.survey.types[event] for event in split.relevant_events):
            raise _too_small(split, "leaves nothing to learn from")
        graph = prepare(build_graph(engine, split.train, settings, more_users=pairs.select(USER).distinct()))
        rules, is_given, share = (
            make_rules(graph, settings),
            split.is_given,
            settings.evaluate.max_users / users,
        )
        shared = engine.broadcast(rules)

        def to_held(table: pa.Table, history: History, hashes: NDArray) -> Held:
            users, items, ratings, relevant = (column.to_numpy() for column in table.columns)

            def matrix(chosen: NDArray, values: NDArray) -> csr_array:
                chosen = chosen & (items >= 0)
                return csr.typed(
                    csr_array((values[chosen], (users[chosen], items[chosen])), history.pairs.shape)
                )

            if not is_given:  # what a list must leave out, such as a repeat purchase, is no fair question
                relevant = relevant & ~csr.contains(shared.value.excluded(history), users, items)
                relevant &= hash_fraction(hashes, seed=_SAMPLE_SEED)[users] < share
            counts = np.bincount(users[relevant], minlength=len(hashes))
            return Held(matrix(relevant, np.ones(len(users))), counts, matrix(~np.isnan(ratings), ratings))

        numbered = with_ids(pairs, graph.frame.vertices, tables.USER_KIND, USER, "src")
        numbered = with_ids(numbered, graph.frame.vertices, tables.ITEM_KIND, ITEM, "dst", "left")
        packed = graph.pack(
            numbered, [F.coalesce("dst", F.lit(-1)).alias("dst"), F.col(RATING), F.col("relevant")]
        )
        return cls(graph, rules, packed.map(to_held, graph.history, graph.user_hashes).persist())

    def fit(self, settings: Settings) -> Recommender:
        return Recommender.fit(self.graph, settings, self.rules)

    def score(self, recommender: Recommender, resample: bool = False) -> Totals:
        graph, k = self.graph, recommender.settings.recommend.k
        query_users = graph.history.map(lambda history, held: history.of_users(held.relevant > 0), self.held)
        hashes = [graph.user_hashes] if resample else []
        with labeled(graph.engine.spark, f"score {recommender.settings.model.name}"):
            lists = recommender.lists(query_users)
            return lists.map(partial(_block_totals, k), self.held, graph.history, *hashes).reduce(add)

    def health(self, totals: Totals) -> dict[str, float]:
        return totals.health(self.graph.item_stats["users"].to_numpy(), self.graph.users.size)

    def metrics(self, settings: Settings, run_id: str) -> tuple[pa.Table, int]:
        """Rows of the `metrics` table for the model and for popularity, and the number of test users."""
        rows, ratings = [], self.graph.per_user(self.held.map(attrgetter("ratings")))
        for name in dict.fromkeys([settings.model.name, tables.FALLBACK]):
            recommender = self.fit(settings.changed({"model.name": name}))
            totals = self.score(recommender)
            values = totals.means | self.health(totals) | rating_errors(recommender.matrices, ratings)
            rows += [
                (run_id, name, metric, settings.recommend.k, value, totals.standard_errors.get(metric))
                for metric, value in values.items()
            ]
        table = pa.table(list(zip(*rows, strict=True)), schema=tables.METRICS)
        return table if totals.users else table.slice(0, 0), totals.users


def _test_pairs(engine: Engine, test: Log, relevant_events: tuple[str, ...]) -> DataFrame:
    """(user_id, item_id, rating, relevant) for each pair that lists should hold, or that has a low rating."""
    found = interactions(test, engine.block_count(2 * test.survey.types.total()))
    relevant = is_among(
        F.col("kind"), kinds.PURCHASE if tables.PURCHASE in relevant_events else kinds.INTEREST
    )
    found = found.where(relevant | (F.col("kind") == kinds.DISLIKE))
    return found.groupBy(*PAIR).agg(F.max(RATING).alias(RATING), F.bool_or(relevant).alias("relevant"))


def _too_small(split: Split, lack: str) -> TooSmallError:
    return TooSmallError(
        f"No metrics, since the log is too small to split: holding out {split.description} {lack}."
    )


def _block_totals(
    k: int, lists: Lists, held: Held, history: History, hashes: NDArray | None = None
) -> Totals:
    tested = held.relevant > 0
    rows = csr.per_entry(lists.ranked, tested)
    ranked = csr.where(lists.ranked, rows)
    values = per_user(
        ranked, csr.contains(held.pairs, csr.row_numbers(ranked), ranked.indices), held.relevant, k
    )
    lengths, filled = csr.lengths(history.liked().pairs), int(lists.filled[rows].sum())
    return Totals.of(
        values[tested], lengths[tested], None if hashes is None else hashes[tested], ranked, filled
    )
