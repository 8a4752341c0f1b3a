"""Signals that a user of the Python API brings: scores for items, pairs of items, or users and items."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Product
from cobuy.errors import CobuyError
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.graph.users import Users, as_matrix
from cobuy.models.hybrid.signals import SIGNALS
from cobuy.models.signal import Scores, Signal
from cobuy.spark import arrow
from cobuy.tables import ITEM, USER

_SIMILAR = "similar_item_id"
_OF_ITEMS, _OF_PAIRS, _OF_USERS = "custom-items-", "custom-pairs-", "custom-users-"
_PAIRS = pa.schema({"row": pa.int64(), "dst": pa.int64(), "score": pa.float64()})


def pack_signal(graph: Graph, name: str, frame: DataFrame) -> dict[str, Matrix]:
    """The frame as a fitted matrix, under a name that tells its shape."""
    if not name.isidentifier() or name in {signal.name for signal in SIGNALS}:
        raise CobuyError(f"A signal cannot be named {name!r}. Use a word that no built-in signal has.")
    if not {ITEM, "score"} <= set(frame.columns):
        raise CobuyError(
            f"The signal {name} needs the columns item_id and score, and has {', '.join(frame.columns)}."
        )
    keys = [column for column in (USER, ITEM, _SIMILAR) if column in frame.columns]
    finite = frame.where(F.abs(F.col("score").cast("double")) < float("inf"))
    grouped = finite.groupBy(*(F.col(key).cast("string").alias(key) for key in keys))
    scores, width = grouped.agg(F.avg("score").alias("score")), graph.items.size
    if not (count := scores.join(graph.item_ids, ITEM, "left_semi").count()):
        raise CobuyError(f"The signal {name} has a score for none of the log's items. Check its item_id.")

    def block(packed: pa.Table, span: range) -> csr_array:
        return as_matrix(packed, (len(span), width), packed["score"].to_numpy())

    if USER in keys:
        blocks = Users.of_graph(graph).pack(scores, [F.col("score")]).map(block, graph.users.ranges())
        return {_OF_USERS + name: Matrix(blocks, graph.items, count).persist()}
    rows = scores.join(graph.item_ids.toDF(ITEM, "row"), ITEM, "inner")
    if _SIMILAR in keys:
        rows = rows.join(graph.item_ids.toDF(_SIMILAR, "dst"), _SIMILAR, "inner")
        blocks = graph.items.pack_rows(rows.select(_PAIRS.names), _PAIRS).map(block, graph.items.ranges())
        return {_OF_PAIRS + name: Matrix(blocks, graph.items, count).persist()}
    found, values = arrow.collect(rows.withColumn("dst", F.lit(0)), _PAIRS), np.zeros((width, 1), np.float32)
    given = found["score"].to_numpy()
    values[found["row"].to_numpy(), 0] = np.clip((given - given.mean()) / (given.std() or 1), -10, 10)
    return {_OF_ITEMS + name: Matrix.of(values, graph.items)}


def signal_of(matrix_name: str) -> Signal:
    name = matrix_name.split("-", 2)[2]
    return Signal(name=name, family=name, candidates=30, prior=0.3)


def custom_scores(graph: Graph, fitted: Mapping[str, Matrix], liked: Blocks[History]) -> dict[Signal, Scores]:
    scores: dict[Signal, Scores] = {}
    for name, matrix in fitted.items():
        if name.startswith(_OF_ITEMS):
            scores[signal_of(name)] = matrix.whole().ravel()
        elif name.startswith(_OF_PAIRS):
            scores[signal_of(name)] = Product(graph.per_user(liked.map(lambda each: each.binary)), matrix)
        elif name.startswith(_OF_USERS):
            scores[signal_of(name)] = Product(graph.vertices_of(liked), matrix)
    return scores
