"""A graph of earlier events, the pairs held out of it, and a model's score on them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from scipy.sparse import csr_array

from cobuy import tables
from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks, together
from cobuy.evaluate.metrics import Totals, per_user
from cobuy.graph.build import Built, build_graph
from cobuy.graph.graph import Graph, user_row
from cobuy.graph.history import History
from cobuy.graph.log import Log
from cobuy.graph.splits import choose_split
from cobuy.models import model_of
from cobuy.recommend.blend import Blend
from cobuy.recommend.lists import Lists, make_lists
from cobuy.recommend.rules import make_rules

FEWEST_TEST_USERS = 10

Held = tuple[csr_array, NDArray]  # the held-out pairs, and each user's count with items that the graph lacks


def hold_out(log: Log, settings: Settings, wanted: int) -> tuple[Built | None, str]:
    """The graph of the earlier events, unless the log is too small to split, and a note that says which."""
    split = choose_split(log, settings.evaluate, wanted)
    earlier = build_graph(log, settings, split, wanted)
    users, fewest = earlier.shape.counts.get("held_out_users", 0), 1 if log.has_test else FEWEST_TEST_USERS
    if users >= fewest and earlier.shape.kinds & wanted:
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
        rules, width, given = (
            graph.engine.share(make_rules(graph, settings)),
            graph.items.size,
            bool(settings.evaluate.test),
        )

        def to_held(table: pa.Table, span: range, history: History) -> Held:
            users, items = table["row"].to_numpy() - span.start, table["dst"].to_numpy()
            if not given:  # what a list must leave out, such as a repeat purchase, is no fair question
                fair = ~csr.contains(rules.value.excluded(history), users, items)
                users, items = users[fair], items[fair]
            known = items >= 0
            pairs = csr_array((np.ones(known.sum()), (users[known], items[known])), shape=(len(span), width))
            return csr.typed(pairs), np.bincount(users, minlength=len(span))

        rows, schema = (
            held_out.select(user_row(graph.shape, "src"), "dst"),
            pa.schema({"row": pa.int32(), "dst": pa.int64()}),
        )
        packed = graph.users.pack(rows, schema, lambda _, table: table)
        return cls(graph, packed.map(to_held, graph.users.ranges(), graph.history).keep())

    def score(self, *models: tuple[Settings, Blend | None], resample: bool = False) -> tuple[Totals, ...]:
        """Each model, with its blend if it has one, fitted on the graph and scored in one job."""
        graph = self.graph
        asked = graph.history.map(lambda history, held: history.of_users(held[1] > 0), self.held)
        totals = []
        for settings, blend in models:
            fitted = model_of(settings).fit(graph, settings)
            lists = make_lists(graph, fitted, blend, make_rules(graph, settings), settings, asked)
            hashes = [graph.user_hashes] if resample else []
            k = settings.recommend.k
            totals.append(
                lists.map(lambda *blocks, k=k: _totals(k, *blocks), self.held, graph.history, *hashes)
            )
        return together(*totals).reduce(lambda a, b: tuple(x + y for x, y in zip(a, b, strict=True)))

    def health(self, totals: Totals) -> dict[str, float]:
        return totals.health(self.graph.facts["users"].to_numpy(), self.graph.users.size)

    def metrics(self, settings: Settings, blend: Blend | None, run_id: str) -> tuple[pa.Table, int]:
        """Rows of the `metrics` table for the model and for popularity, and the number of test users."""
        models = {
            settings.model.name: (settings, blend),
            "popular": (settings.changed({"model.name": "popular"}), None),
        }
        scored, rows = self.score(*models.values()), []
        for name, totals in zip(models, scored, strict=True):
            for metric, value in (totals.means | self.health(totals)).items():
                cells = run_id, name, metric, settings.recommend.k, value, totals.standard_errors.get(metric)
                rows.append(dict(zip(tables.METRICS.names, cells, strict=True)))
        return pa.Table.from_pylist(rows if scored[0].users else [], tables.METRICS), scored[0].users


def _totals(k: int, lists: Lists, held: Held, history: History, hashes: NDArray | None = None) -> Totals:
    pairs, wanted = held
    tested = wanted > 0
    rows = csr.per_entry(lists.ranked, tested)
    ranked = csr.where(lists.ranked, rows)
    values = per_user(ranked, csr.contains(pairs, csr.row_numbers(ranked), ranked.indices), wanted, k)
    lengths = csr.lengths(history.liked().pairs)
    return Totals.of(
        values[tested],
        lengths[tested],
        None if hashes is None else hashes[tested],
        ranked,
        int(lists.filled[rows].sum()),
    )
