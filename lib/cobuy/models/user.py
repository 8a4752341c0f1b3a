"""User neighborhoods: an item scores the similarities of the user's neighbors who have it."""

from cobuy.engine.blocks import Blocks
from cobuy.engine.product import Product
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.model import USER_NEIGHBORS, Matrices, Model
from cobuy.models.neighbors import NEIGHBORHOOD, measure_of, user_neighbors, weighted
from cobuy.models.signal import Scores, Signal


class UserNeighbors(Model):
    name = "user"
    search_space = NEIGHBORHOOD

    def fit(self, graph: Graph) -> Matrices:
        similarity = self.settings.similarity
        matrix, measure = weighted(graph, graph.history, similarity), measure_of(similarity)
        return {
            USER_NEIGHBORS: user_neighbors(
                graph, matrix, measure, similarity.neighbors, similarity.max_fanout
            )
        }

    def score(self, graph: Graph, fitted: Matrices, query_users: Blocks[History]) -> dict[Signal, Scores]:
        everyone = weighted(graph, graph.history, self.settings.similarity)
        return {Signal(name="neighbors"): Product(fitted[USER_NEIGHBORS], everyone)}
