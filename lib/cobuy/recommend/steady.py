"""Keeps an idle customer's list from changing over differences that are mostly noise."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.matrix import Matrix
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.graph.users import Users, as_matrix
from cobuy.recommend.placement import Placement
from cobuy.tables import FALLBACK

SERVED = "served"  # its name among the fitted matrices


def idle_users_scores(graph: Graph, served: DataFrame, seconds: int, main: Placement) -> Matrix:
    """The model's rows of the `served` lists, for the users who have done nothing in the log's last `seconds`.

    The scores are without their boosts.
    """
    boosts = graph.engine.broadcast(main.rules.multipliers)

    def block(packed: pa.Table, history: History) -> csr_array:
        scores = as_matrix(packed, history.pairs.shape, packed["score"].to_numpy())
        is_active = csr.reduce_rows(history.pairs, history.last_age < seconds, np.logical_or)
        scores = csr.where(scores, csr.per_entry(scores, ~is_active) & (boosts.value[scores.indices] > 0))
        return csr.with_values(scores, scores.data / boosts.value[scores.indices])

    packed = Users.of_graph(graph).pack(served.where(F.col("source") != FALLBACK), [F.col("score")])
    return Matrix(packed.map(block, graph.history), graph.items, main.k * graph.users.size)


def steadied(scores: csr_array, served: csr_array, tolerance: float) -> csr_array:
    """Each score stays as it was served, as far as that is within `tolerance` of today's.

    An item that was not listed scored no more than the last that was.
    """
    today, before = scores.data, csr.at(served, scores).data
    last = csr.per_entry(scores, csr.reduce_rows(served, served.data, np.minimum))
    below_last = np.minimum(today, np.nextafter(last, np.float32(0)))
    before = np.where(before > 0, before, np.where(last > 0, below_last, today))
    return csr.with_values(scores, np.clip(before, today / (1 + tolerance), today * (1 + tolerance)))
