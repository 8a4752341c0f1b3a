"""Neighborhoods of items and of users, which several models and the published relations share."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.config.modeling import SimilaritySettings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.hashing import hash_fraction
from cobuy.engine.matrix import Matrix
from cobuy.engine.panel import Measure
from cobuy.engine.product import Mask, Product, top_k
from cobuy.errors import CobuyError
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.model import SearchSpace

NEIGHBORS: SearchSpace = {"similarity.neighbors": [10, 20, 50, 100, 200, 500]}
NEIGHBORHOOD: SearchSpace = {
    "similarity.measure": ["jaccard", "cosine", "dice"],
    **NEIGHBORS,
    "similarity.shrink": [0, 2, 5, 10, 20, 50, 100],
}
_MOST_PAIRS = 40_000_000  # 320 MB, which an executor's heap of 2 GiB can pass on
_FEWEST_PER_USER = 2


def measure_of(settings: SimilaritySettings) -> Measure:
    return Measure(settings.measure, settings.shrink)


def item_neighbors(matrix: Matrix, measure: Measure, k: int) -> Matrix:
    """Each column's k most similar other columns."""
    return top_k(Product(matrix.T, matrix, measure), k, Mask.off_diagonal(matrix.T))


def supported_neighbors(product: Product, k: int, mask: Mask, degrees: NDArray) -> Matrix:
    """`top_k` for items, with `neighbor_counts` of them each."""
    found, counts = top_k(product, k, mask), neighbor_counts(degrees, k)

    def shortened(ranked: csr_array, counts: NDArray, span: range) -> csr_array:
        return csr.leading(ranked, counts[span.start : span.stop])

    blocks = found.blocks.map(shortened, found.rows.each(counts), found.rows.ranges())
    return Matrix(blocks, found.columns, min(found.entries, int(counts.sum())))


def neighbor_counts(degrees: NDArray, k: int) -> NDArray:
    """k for each item with users. In a large catalog, an item with few users keeps so many for each of them.

    Its others rest on one user each, and would make the model many times as large as the log.
    """
    for per_user in np.geomspace(max(k, _FEWEST_PER_USER), _FEWEST_PER_USER, 40):
        counts = np.minimum(np.ceil(per_user * degrees), k).astype(np.int32)
        if counts.sum() <= _MOST_PAIRS:
            break
    return counts


def user_neighbors(graph: Graph, query_users: Blocks[History], settings: SimilaritySettings) -> Matrix:
    """Each user's most similar other users. An item links about `max_fanout` of its users at most."""
    others = sample_users(graph, weighted(graph, graph.history, settings), settings.max_fanout)
    product = Product(weighted(graph, query_users, settings), others.T, measure_of(settings))
    return top_k(product, settings.neighbors, Mask(graph.vertices_of(query_users)))


def sample_users(graph: Graph, matrix: Matrix, limit: int, degrees: NDArray | None = None) -> Matrix:
    """The matrix with about `limit` users per item at most. A user who is kept for one is kept for all rarer."""
    degrees = graph.item_stats["users"].to_numpy() if degrees is None else degrees
    if degrees.max(initial=0) <= limit:
        return matrix
    rates = matrix.rows.each(limit / np.maximum(degrees, 1))

    def sample(block: csr_array, hashes: NDArray, rates: NDArray) -> csr_array:
        return csr.where(block, csr.per_entry(block, hash_fraction(hashes)) < rates[block.indices])

    return Matrix(
        matrix.blocks.map(sample, graph.user_hashes, rates),
        matrix.columns,
        int(np.minimum(degrees, limit).sum()),
    )


def weighted(graph: Graph, histories: Blocks[History], settings: SimilaritySettings) -> Matrix:
    """Users x items, over the strongest kind of edge, with the weights that the settings ask for."""
    if settings.weights == "rating" and not graph.metadata.counts.get("rated"):
        raise CobuyError("similarity.weights=rating needs ratings, and the events have none.")
    if settings.weights == "binary" and histories is graph.history:
        return graph.matrix(graph.strongest)
    return graph.per_user(histories.map(partial(_weigh, among=graph.strongest, weights=settings.weights)))


def _weigh(history: History, among: int, weights: str) -> csr_array:
    liked = history.liked(among)
    values = {
        "binary": 1,
        "count": np.maximum(liked.pairs.data, 1),
        "rating": np.where(liked.rating > 0, liked.rating, 1),
    }
    return csr.with_values(liked.pairs, values[weights])
