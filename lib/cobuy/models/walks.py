"""P3alpha and RP3beta: the chance that a walk user -> item -> user -> item ends on a candidate."""

from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.product import Mask, Product, top_k
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.model import Matrices, Model
from cobuy.models.neighbors import NEIGHBORS
from cobuy.models.signal import Scores, Signal


class P3Alpha(Model):
    """Each item's likeliest ends of the last two steps (Cooper et al., 2014)."""

    name = "p3alpha"
    search_space: ClassVar = {**NEIGHBORS, "model.alpha": [0.2, 0.4, 0.6, 0.8, 1.0, 1.3]}

    @property
    def beta(self) -> float:
        return 0

    def fit(self, graph: Graph) -> Matrices:
        matrix, alpha = graph.matrix(graph.strongest), self.settings.model.alpha
        to_user, to_item = (side.map(lambda block: _step(block, alpha)) for side in (matrix.T, matrix))
        mask = Mask.off_diagonal(to_user, np.maximum(matrix.column_sums(), 1) ** -self.beta)
        return {"walks": top_k(Product(to_user, to_item), self.settings.similarity.neighbors, mask)}

    def score(self, graph: Graph, fitted: Matrices, query_users: Blocks[History]) -> dict[Signal, Scores]:
        strongest, alpha = graph.strongest, self.settings.model.alpha
        first_step = graph.per_user(
            query_users.map(lambda history: _step(history.liked(strongest).binary, alpha))
        )
        return {Signal(name="walks", explains=True): Product(first_step, fitted["walks"])}


class RP3Beta(P3Alpha):
    """P3alpha, with each end divided by its degree ** beta (Christoffel et al., 2015)."""

    name = "rp3beta"
    search_space: ClassVar = {**P3Alpha.search_space, "model.beta": [0.1, 0.2, 0.35, 0.5, 0.65, 0.8]}

    @property
    def beta(self) -> float:
        return self.settings.model.beta


def _step(block: csr_array, alpha: float) -> csr_array:
    return csr.scaled(block, rows=np.maximum(csr.lengths(block), 1.0) ** -alpha)
