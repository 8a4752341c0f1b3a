"""User neighborhoods: an item scores the similarities of the user's neighbors who have it."""

from collections.abc import Mapping

from cobuy.config import Settings
from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Product
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.neighbors import measure_of, user_neighbors, weighted
from cobuy.models.signal import USER_NEIGHBORS, Signal


def fit(graph: Graph, settings: Settings) -> dict[str, Matrix]:
    similarity = settings.similarity
    matrix, measure = weighted(graph, graph.history, similarity), measure_of(similarity)
    return {
        USER_NEIGHBORS: user_neighbors(graph, matrix, measure, similarity.neighbors, similarity.max_fanout)
    }


def signals(
    graph: Graph, fitted: Mapping[str, Matrix], query_users: Blocks[History], settings: Settings
) -> dict[str, Signal]:
    everyone = weighted(graph, graph.history, settings.similarity)
    return {"neighbors": Signal(Product(fitted[USER_NEIGHBORS], everyone))}
