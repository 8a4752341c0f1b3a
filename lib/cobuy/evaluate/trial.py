"""A graph of earlier events, the pairs held out of it, and a model's score on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from operator import add, attrgetter

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from scipy.sparse import csr_array

from cobuy import tables
from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks, together
from cobuy.engine.matrix import Matrix
from cobuy.evaluate.metrics import Totals, per_user
from cobuy.evaluate.ratings import rating_errors
from cobuy.graph.build import HELD_OUT, Built, build_graph
from cobuy.graph.graph import Graph, user_row
from cobuy.graph.hashing import hash_fraction
from cobuy.graph.history import History
from cobuy.graph.log import Log
from cobuy.graph.splits import choose_split
from cobuy.models import model_of
from cobuy.recommend.blend import Blend
from cobuy.recommend.learning import learn_blend
from cobuy.recommend.lists import Lists, make_lists
from cobuy.recommend.rules import make_rules

FEWEST_TEST_USERS = 10
_SAMPLE_SEED = 1 << 30  # apart from the seeds that choose the blend's users


@dataclass(frozen=True)
class Held:
    """A block of users' held-out items."""

    pairs: csr_array  # those that lists should hold
    wanted: NDArray  # how many each user has, with items that the graph lacks
    ratings: csr_array  # low ones too


def hold_out(log: Log, settings: Settings) -> tuple[Built | None, str]:
    """The graph of the earlier events, unless the log is too small to split, and a note that says which."""
    split = choose_split(log, settings.evaluate)
    earlier = build_graph(log, settings, split)
    users, fewest = earlier.shape.counts.get("held_out_users", 0), 1 if log.has_test else FEWEST_TEST_USERS
    if users >= fewest and earlier.shape.kinds & log.wanted:
        return earlier, f"Held out for evaluation: {split.description}."
    lack = (
        f"gives {users} test users, and it takes {fewest}"
        if users < fewest
        else "leaves nothing to learn from"
    )
    return None, f"No metrics, since the log is too small to split: holding out {split.description} {lack}."


@dataclass(frozen=True)
class Trial:
    graph: Graph
    held: Blocks[Held]

    @classmethod
    def of(cls, graph: Graph, held_out: DataFrame, settings: Settings) -> "Trial":
        rules, is_given = graph.engine.broadcast(make_rules(graph, settings)), bool(settings.evaluate.test)
        share = settings.evaluate.max_users / max(1, graph.metadata.counts.get("held_out_users", 0))

        def to_held(table: pa.Table, span: range, history: History, hashes: NDArray) -> Held:
            users, items, ratings, wanted = (column.to_numpy() for column in table.columns)
            users = users - span.start

            def matrix(chosen: NDArray, values: NDArray) -> csr_array:
                chosen = chosen & (items >= 0)
                return csr.typed(
                    csr_array((values[chosen], (users[chosen], items[chosen])), history.pairs.shape)
                )

            if not is_given:  # what a list must leave out, such as a repeat purchase, is no fair question
                wanted = wanted & ~csr.contains(rules.value.excluded(history), users, items)
                wanted &= hash_fraction(hashes, seed=_SAMPLE_SEED)[users] < share
            counts = np.bincount(users[wanted], minlength=len(span))
            return Held(matrix(wanted, np.ones(len(users))), counts, matrix(~np.isnan(ratings), ratings))

        rows = held_out.withColumn("row", user_row(graph.metadata, "src"))
        packed = graph.users.pack(rows, HELD_OUT.set(0, pa.field("row", pa.int32())), lambda _, table: table)
        return cls(
            graph, packed.map(to_held, graph.users.ranges(), graph.history, graph.user_hashes).persist()
        )

    def fit_and_score(self, settings: Settings, resample: bool = False) -> Totals:
        fitted = model_of(settings).fit(self.graph, settings)
        return self._totals(settings, fitted, learn_blend(self.graph, settings)[0], resample).reduce(add)

    def health(self, totals: Totals) -> dict[str, float]:
        return totals.health(self.graph.item_stats["users"].to_numpy(), self.graph.users.size)

    def metrics(self, settings: Settings, blend: Blend | None, run_id: str) -> tuple[pa.Table, int]:
        """Rows of the `metrics` table for the model and for popularity, and the number of test users."""
        model, fitted = settings.model.name, model_of(settings).fit(self.graph, settings)
        baseline = self._totals(settings.changed({"model.name": "popular"}), {}, None)
        both = together(self._totals(settings, fitted, blend), baseline)
        scored = dict(zip((model, "popular"), both.reduce(lambda a, b: tuple(map(add, a, b))), strict=True))
        values = {name: totals.means | self.health(totals) for name, totals in scored.items()}
        if model == "gcn":
            values[model] |= rating_errors(fitted, self.graph.per_user(self.held.map(attrgetter("ratings"))))
        rows = [
            (run_id, name, metric, settings.recommend.k, value, scored[name].standard_errors.get(metric))
            for name in scored
            for metric, value in values[name].items()
        ]
        table = pa.table(list(zip(*rows, strict=True)), schema=tables.METRICS)
        return table if scored[model].users else table.slice(0, 0), scored[model].users

    def _totals(
        self, settings: Settings, fitted: Mapping[str, Matrix], blend: Blend | None, resample: bool = False
    ) -> Blocks[Totals]:
        graph = self.graph
        asked = graph.history.map(lambda history, held: history.of_users(held.wanted > 0), self.held)
        lists = make_lists(graph, fitted, blend, make_rules(graph, settings), settings, asked)
        hashes = [graph.user_hashes] if resample else []
        return lists.map(partial(_block_totals, settings.recommend.k), self.held, graph.history, *hashes)


def _block_totals(
    k: int, lists: Lists, held: Held, history: History, hashes: NDArray | None = None
) -> Totals:
    tested = held.wanted > 0
    rows = csr.per_entry(lists.ranked, tested)
    ranked = csr.where(lists.ranked, rows)
    values = per_user(
        ranked, csr.contains(held.pairs, csr.row_numbers(ranked), ranked.indices), held.wanted, k
    )
    lengths, filled = csr.lengths(history.liked().pairs), int(lists.filled[rows].sum())
    return Totals.of(
        values[tested], lengths[tested], None if hashes is None else hashes[tested], ranked, filled
    )
