"""Signals from what other users did with a user's items."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.product import Mask, Product, top_k
from cobuy.graph import kinds
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.hybrid import habits
from cobuy.models.hybrid.factors import taste_match
from cobuy.models.model import Matrices
from cobuy.models.neighbors import sample_users
from cobuy.models.signal import Scores

_NEIGHBORS = 100
_USERS_PER_ITEM = 256
_CANDIDATES_PER_ITEM = 6


def collaborative_scores(
    graph: Graph, fitted: Matrices, liked: Blocks[History], degrees: NDArray, skipped: frozenset[str]
) -> dict[str, Scores]:
    ease, damped, among = fitted["ease"], graph.matrix(kinds.INTEREST, damped=True), graph.strongest
    own = graph.per_user(liked.map(lambda history: history.binary))
    rare = own.map(
        lambda block, rarity: csr.scaled(block, columns=rarity),
        liked.axis.each(1 / np.sqrt(np.maximum(degrees, 1))),
    )
    scores: dict[str, Scores] = {"ease": Product(own, ease), "peak": Product(own, ease.map(_squared))}
    if "hop" not in skipped:
        scores["hop"] = Product(top_k(Product(rare, ease), _NEIGHBORS).map(_narrowed, own), ease)
    if "factors" not in skipped:
        scores["factors"] = taste_match(rare, fitted["factors"].whole(), degrees)
    if "users" in skipped:
        return scores
    others = sample_users(graph, damped, _USERS_PER_ITEM, degrees).T
    alike = top_k(Product(rare, others), _NEIGHBORS, Mask(graph.vertices_of(liked))).map(_squared)
    scores["users"] = Product(alike, damped)

    def order_shares(history: History) -> csr_array:
        liked = history.liked()
        return csr.with_values(liked.pairs, habits.Rhythm(liked, among).shares(0.9))

    if graph.has_repeats and graph.has_times:
        scores["peers"] = Product(alike, graph.per_user(graph.history.map(order_shares)))
    return scores


def _narrowed(ranked: csr_array, own: csr_array) -> csr_array:
    """Keep the best 6 candidates per history item before the next hop."""
    return csr.leading(ranked, _CANDIDATES_PER_ITEM * (csr.lengths(own) + 1))


def _squared(block: csr_array) -> csr_array:
    return csr.with_values(block, np.square(block.data))
