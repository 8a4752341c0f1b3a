"""Users with events that a model has not seen, and its lists' score on them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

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
from cobuy.engine.hashing import hash_fraction, hash_keys
from cobuy.errors import CobuyError
from cobuy.evaluate.metrics import Totals
from cobuy.graph import kinds
from cobuy.graph.build import build_graph
from cobuy.graph.cuts import is_sampled
from cobuy.graph.edges import PAIR, interactions, is_among
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.graph.log import Log
from cobuy.graph.splits import Split
from cobuy.graph.users import Users, as_matrix
from cobuy.models import model_of
from cobuy.recommend.lists import Lists
from cobuy.recommend.placement import MAIN, Placement
from cobuy.recommend.recommender import Recommender
from cobuy.spark.steps import cached, labeled
from cobuy.tables import RATING, USER

FEWEST_TEST_USERS = 10
_SAMPLE_SEED = 1 << 30  # apart from the seeds that choose the blend's users

# A baseline's scores for a block of users.
Baseline = Callable[[History], csr_array]


class TooSmallError(CobuyError):
    """The log is too small to split."""


@dataclass(frozen=True)
class Held:
    """A block of users' held-out items."""

    pairs: csr_array
    unknown: NDArray  # how many more each user has, which the graph lacks
    ratings: csr_array  # low ones too
    hashes: NDArray

    def open_to(self, placement: Placement, history: History) -> "Held":
        """Without what a list must leave out for its user, such as a repeat purchase: that is no fair question."""
        places = csr.row_numbers(self.pairs), self.pairs.indices
        if placement.only_bought:
            is_own = csr.contains(history.liked(kinds.PURCHASE).pairs, *places)
            return replace(self, pairs=csr.where(self.pairs, is_own), unknown=0 * self.unknown)
        return replace(
            self, pairs=csr.where(self.pairs, ~csr.contains(placement.rules.excluded(history), *places))
        )

    @property
    def relevant(self) -> NDArray:
        return csr.lengths(self.pairs) + self.unknown

    def totals(self, lists: Lists, k: int, history: History, resample: bool) -> Totals:
        lengths, hashes = csr.lengths(history.liked().pairs), self.hashes if resample else None
        return Totals.of(lists.ranked, self.pairs, self.relevant, k, lengths, hashes, lists.filled)


@dataclass(frozen=True)
class Trial:
    users: Users
    held: Blocks[Held]
    is_given: bool  # then the main list is asked for all held-out pairs, fair or not

    @classmethod
    def of(
        cls,
        engine: Engine,
        split: Split,
        settings: Settings,
        prepare: Callable[[Graph], Graph] = lambda graph: graph,
        taught: float = 0,
    ) -> "Trial":
        """On a graph of the split's training events. Nobody in a blend's sample at the rate `taught` is tested."""
        pairs = held_out_pairs(engine, split.test, split.relevant_events)
        with labeled(engine.spark, "test users"):
            count = pairs.where("relevant").select(USER).distinct().count()
        if count < (fewest := 1 if split.is_given else FEWEST_TEST_USERS):
            raise _too_small(split, f"gives {count} test users, and it takes {fewest}")
        if not any(split.train.survey.types[event] for event in split.relevant_events):
            raise _too_small(split, "leaves nothing to learn from")
        graph = prepare(build_graph(engine, split.train, settings, more_users=pairs.select(USER).distinct()))
        share = 1 if split.is_given else settings.evaluate.max_users / count / (1 - taught)
        return cls.on(Users.of_graph(graph), pairs, split.is_given, share, taught)

    @classmethod
    def on(
        cls, users: Users, pairs: DataFrame, is_given: bool, share: float = 1, taught: float = 0
    ) -> "Trial":
        """With `held_out_pairs` for a seeded `share` of the users."""

        def to_held(packed: pa.Table, history: History, keys: pa.Array) -> Held:
            hashes, shape = hash_keys(keys), history.pairs.shape
            is_tested = (hash_fraction(hashes, seed=_SAMPLE_SEED) < share) & ~is_sampled(hashes, taught)
            relevant = packed.filter(packed["relevant"].to_numpy() & is_tested[packed["row"].to_numpy()])
            known = as_matrix(relevant, shape)
            unknown = np.bincount(relevant["row"].to_numpy(), minlength=len(keys)) - csr.lengths(known)
            return Held(known, unknown, as_matrix(packed, shape, packed[RATING].to_numpy()), hashes)

        packed = users.pack(pairs, [F.col(RATING), F.col("relevant")])
        return cls(users, packed.map(to_held, users.history, users.keys).persist(), is_given)

    @property
    def graph(self) -> Graph:
        return self.users.graph

    def packed(self) -> "Trial":
        """With all its blocks made, so that the frames behind them need no longer be cached."""
        self.held.compute()
        _ = self.graph.baskets
        return self

    def fit(self, settings: Settings) -> Recommender:
        return Recommender.fit(self.graph, model_of(settings))

    def score(self, recommender: Recommender, resample: bool = False) -> Totals:
        """Of the main list."""
        return self.scores(recommender, {MAIN: recommender.main}, {}, resample)[MAIN, None]

    def scores(
        self,
        recommender: Recommender,
        placements: Mapping[str, Placement],
        baselines: Mapping[tuple[str, str], Baseline],
        resample: bool = False,
    ) -> dict[tuple[str, str | None], Totals]:
        """By placement and baseline, which is None for the model itself. One job makes them all."""
        engine, histories, is_given = self.graph.engine, self.users.history, self.is_given
        query_users = histories.map(lambda history, held: history.of_users(held.relevant > 0), self.held)
        shared = engine.broadcast(dict(placements))

        def totals(
            made: dict[str, Lists], held: Held, history: History
        ) -> dict[tuple[str, str | None], Totals]:
            placements = shared.value
            lists: dict[tuple[str, str | None], Lists] = {(name, None): each for name, each in made.items()}
            lists |= {
                key: Lists.chosen(placements[key[0]], each(history), history)
                for key, each in baselines.items()
            }
            asked = {
                name: held if is_given and name == MAIN else held.open_to(placement, history)
                for name, placement in placements.items()
            }
            return {
                key: asked[key[0]].totals(each, placements[key[0]].k, history, resample)
                for key, each in lists.items()
            }

        with labeled(engine.spark, f"score {recommender.settings.model.name}"):
            found = (
                recommender.ranker(query_users)
                .lists(placements, explain=False)
                .map(totals, self.held, query_users)
            )
            return found.reduce(lambda a, b: {key: a[key] + b[key] for key in a})

    def health(self, totals: Totals) -> dict[str, float]:
        return totals.health(self.graph.item_stats["users"].to_numpy(), self.graph.users.size)


def held_out_pairs(engine: Engine, test: Log, relevant_events: tuple[str, ...]) -> DataFrame:
    """(user_id, item_id, rating, relevant) for each pair that lists should hold, or that has a low rating."""
    found = interactions(test, engine.block_count(2 * test.survey.types.total()))
    relevant = is_among(
        F.col("kind"), kinds.PURCHASE if tables.PURCHASE in relevant_events else kinds.INTEREST
    )
    found = found.where(relevant | (F.col("kind") == kinds.DISLIKE))
    return cached(
        found.groupBy(*PAIR).agg(F.max(RATING).alias(RATING), F.bool_or(relevant).alias("relevant"))
    )


def _too_small(split: Split, lack: str) -> TooSmallError:
    return TooSmallError(
        f"No metrics, since the log is too small to split: holding out {split.description} {lack}."
    )
