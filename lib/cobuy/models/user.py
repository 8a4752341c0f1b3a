"""User neighborhoods: an item scores the similarities of the user's neighbors who have it."""

from cobuy.engine.blocks import Blocks
from cobuy.engine.product import Product
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.model import USER_NEIGHBORS, Matrices, Model
from cobuy.models.neighbors import NEIGHBORHOOD, user_neighbors, weighted
from cobuy.models.signal import Scores, Signal


class UserNeighbors(Model):
    name = "user"
    search_space = NEIGHBORHOOD

    def fit(self, graph: Graph) -> Matrices:
        return {USER_NEIGHBORS: user_neighbors(graph, graph.history, self.settings.similarity)}

    def score(self, graph: Graph, fitted: Matrices, query_users: Blocks[History]) -> dict[Signal, Scores]:
        similarity = self.settings.similarity
        are_fitted = query_users.axis is graph.users
        neighbors = fitted[USER_NEIGHBORS] if are_fitted else user_neighbors(graph, query_users, similarity)
        return {Signal(name="neighbors"): Product(neighbors, weighted(graph, graph.history, similarity))}
