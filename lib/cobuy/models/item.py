"""Item neighborhoods: a candidate scores the similarities of its own neighbors that the user has."""

from typing import ClassVar

from scipy.sparse import csr_array, hstack

from cobuy.engine import csr
from cobuy.engine.blocks import Axis, Blocks
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Mask, Product, top_k
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models import content
from cobuy.models.model import Matrices, Model
from cobuy.models.neighbors import NEIGHBORHOOD, item_neighbors, measure_of, weighted
from cobuy.models.signal import Scores, Signal


class ItemNeighbors(Model):
    """Item-based top-N recommendation (Deshpande and Karypis, 2004)."""

    name = "item"
    search_space: ClassVar = {**NEIGHBORHOOD, "similarity.content_weight": [0, 0.1, 0.2, 0.5, 1, 2]}

    def fit(self, graph: Graph) -> Matrices:
        similarity = self.settings.similarity
        buyers, measure = weighted(graph, graph.history, similarity), measure_of(similarity)
        if not similarity.content_weight:
            return {"neighbors": item_neighbors(buyers, measure, similarity.neighbors)}
        features = content.plain_features(graph, similarity) * similarity.content_weight
        left, right = (_beside(buyers.T, part) for part in (features, content.bounded(features, similarity)))
        return {
            "neighbors": top_k(Product(left, right.T, measure), similarity.neighbors, Mask.off_diagonal(left))
        }

    def score(self, graph: Graph, fitted: Matrices, query_users: Blocks[History]) -> dict[Signal, Scores]:
        history = weighted(graph, query_users, self.settings.similarity)
        return {Signal(name="neighbors", explains=True): Product(history, fitted["neighbors"].T)}


def _beside(buyers: Matrix, features: csr_array) -> Matrix:
    """Items x (users, then features)."""
    columns = Axis(buyers.rows.engine, (*buyers.columns.bounds, buyers.columns.size + features.shape[1]))
    joined = buyers.map(
        lambda *blocks: csr.typed(hstack(blocks, format="csr")), Matrix.of(features, buyers.rows)
    )
    return Matrix(joined.blocks, columns, buyers.entries + features.nnz)
