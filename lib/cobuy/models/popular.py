"""The baseline."""

from cobuy.engine.blocks import Blocks
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.model import Matrices, Model
from cobuy.models.signal import Scores, Signal


class Popular(Model):
    """It has no signal, so every list is filled from popularity."""

    name = "popular"

    def fit(self, graph: Graph) -> Matrices:
        return {}

    def score(self, graph: Graph, fitted: Matrices, query_users: Blocks[History]) -> dict[Signal, Scores]:
        return {}
