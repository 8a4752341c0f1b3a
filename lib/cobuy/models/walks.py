"""P3alpha and RP3beta: the chance that a walk user -> item -> user -> item ends on a candidate."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array

from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Mask, Product, top_k
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.signal import Signal


def fit(graph: Graph, settings: Settings) -> dict[str, Matrix]:
    """Each item's likeliest ends of the last two steps. RP3beta divides them by degree ** beta."""
    matrix, alpha = graph.matrix(graph.strongest), settings.model.alpha
    beta = settings.model.beta if settings.model.name == "rp3beta" else 0
    to_user, to_item = (side.map(lambda block: _step(block, alpha)) for side in (matrix.T, matrix))
    mask = Mask.off_diagonal(to_user, np.maximum(matrix.column_sums(), 1) ** -beta)
    return {"walks": top_k(Product(to_user, to_item), settings.similarity.neighbors, mask)}


def signals(
    graph: Graph, fitted: Mapping[str, Matrix], query_users: Blocks[History], settings: Settings
) -> dict[str, Signal]:
    wanted, alpha = graph.strongest, settings.model.alpha
    first_step = graph.per_user(query_users.map(lambda history: _step(history.liked(wanted).binary, alpha)))
    return {"walks": Signal(Product(first_step, fitted["walks"]), explains=True)}


def _step(block: csr_array, alpha: float) -> csr_array:
    return csr.scaled(block, rows=np.maximum(csr.lengths(block), 1.0) ** -alpha)
