"""The baseline. It has no signal, so every list is filled from popularity."""

from collections.abc import Mapping

from cobuy.config import Settings
from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.signal import Signal


def fit(graph: Graph, settings: Settings) -> dict[str, Matrix]:
    return {}


def signals(
    graph: Graph, fitted: Mapping[str, Matrix], query_users: Blocks[History], settings: Settings
) -> dict[str, Signal]:
    return {}
