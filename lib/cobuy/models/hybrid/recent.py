"""Signals in which a user's later items count for more."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Product, top_k
from cobuy.graph import kinds
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models import content
from cobuy.models.hybrid import habits
from cobuy.models.hybrid.recency import later_items
from cobuy.models.model import Matrices
from cobuy.models.signal import Scores

_KINDS = {"purchases": kinds.PURCHASE, "carts": kinds.CART, "views": kinds.VIEW}


def recent_scores(
    graph: Graph, fitted: Matrices, liked: Blocks[History], settings: Settings, skipped: frozenset[str]
) -> dict[str, Scores]:
    later = liked.map(later_items)

    def weighed(weigh: Callable[[History, NDArray], NDArray]) -> Matrix:
        def block(history: History, later: NDArray) -> csr_array:
            values = weigh(history, later)
            return csr.where(csr.with_values(history.pairs, values), values > 1e-6)

        return graph.per_user(liked.map(block, later))

    recent = weighed(lambda _, later: 1 / (1 + later))
    products: dict[str, Scores] = {}
    latest = weighed(lambda history, _: habits.later_moments(history) == 0)
    if "after" in fitted:
        products["after"] = Product(weighed(lambda _, later: np.exp2(-later)), fitted["after"])
        products["latest_after"] = Product(latest, fitted["after"])
    if near := fitted.get("near"):
        products["near"] = Product(weighed(lambda _, later: np.ones(len(later))), near)
        products["latest_near"] = Product(latest, near)
        lately_near = Product(weighed(lambda history, _: habits.recency(history)), near)
        products["lately_near"] = lately_near
        if "lately_hop" not in skipped:
            products["lately_hop"] = Product(top_k(lately_near, 50), near)
    present = {name: kind for name, kind in _KINDS.items() if graph.metadata.kinds & kind}
    for name, kind in present.items() if len(present) > 1 else ():
        of_kind = weighed(lambda history, later, kind=kind: (history.strongest_kinds == kind) / (1 + later))  # type: ignore[misc]
        products[name] = Product(of_kind, fitted.get("near", fitted["ease"]))
    if "content" in fitted:
        products["content"] = Product(recent, fitted["content"])
        products["profile"] = content.profile_match(graph, recent, settings.similarity)
    return products
