"""`gcn` and `lightgcn`: trained on the driver with PyTorch Geometric, and ranked on the executors.

This module and `edges` import without torch, which executors and other models never need.
"""

from collections.abc import Mapping
from importlib.util import find_spec

import pyarrow as pa
from numpy.typing import NDArray

from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Product
from cobuy.errors import CobuyError
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.gnn.edges import Edges, edge_block
from cobuy.models.signal import ITEM_VECTORS, USER_VECTORS, Signal

# Fitted by `gcn` on a log with ratings. Their product is the predicted rating.
USER_RATING_VECTORS, ITEM_RATING_VECTORS = "user_rating_vectors", "item_rating_vectors"


def check(settings: Settings) -> None:
    """Raise if the settings ask for a graph neural model that this machine cannot train."""
    name = settings.model.gnn_signal if settings.model.name == "hybrid" else settings.model.name
    if name not in ("gcn", "lightgcn"):
        return
    if not (find_spec("torch") and find_spec("torch_geometric")):
        raise CobuyError(
            f"Model {name} needs PyTorch Geometric. In cobuy's source folder, run pip install '.[gnn]' "
            "or uv sync --extra gnn."
        )
    if settings.gnn.device == "cuda":
        from cobuy.models.gnn.capacity import choose_device

        choose_device(settings.gnn)


def fit(graph: Graph, settings: Settings) -> dict[str, Matrix]:
    check(settings)
    from cobuy.models.gnn.capacity import require_room
    from cobuy.models.gnn.embed import embed

    name, users, items = settings.model.name, graph.users.size, graph.items.size
    features = graph.features.matrix if name == "gcn" else None
    require_room(name, users, items, graph.metadata.counts.get("edges", 0), features, settings.gnn)

    hashes, strongest, seed = graph.engine.broadcast(graph.item_hashes), graph.strongest, settings.gnn.seed
    blocks = graph.history.map(
        lambda history, rows, users: edge_block(
            history, rows, users, hashes.value, strongest=strongest, seed=seed
        ),
        graph.users.ranges(),
        graph.user_hashes,
    )
    # One block at a time, since Spark limits the size of a job's results.
    edges = Edges(pa.concat_tables(blocks.rdd().toLocalIterator(prefetchPartitions=True)), users, items)
    ranking, ratings = embed(name, edges, features, settings.gnn, graph.checkpoints)

    vectors = {USER_VECTORS: (ranking.users, graph.users), ITEM_VECTORS: (ranking.items, graph.items)}
    if ratings:
        vectors[USER_RATING_VECTORS] = ratings.users, graph.users
        vectors[ITEM_RATING_VECTORS] = ratings.items, graph.items
    return {key: Matrix.of(*each) for key, each in vectors.items()}


def signals(
    graph: Graph, fitted: Mapping[str, Matrix], query_users: Blocks[History], settings: Settings
) -> dict[str, Signal]:
    users = fitted[USER_VECTORS].map(_of_asked, query_users)
    return {settings.model.name: Signal(Product(users, fitted[ITEM_VECTORS].T))}


def _of_asked(vectors: NDArray, query_users: History) -> NDArray:
    return vectors * (csr.lengths(query_users.pairs) > 0)[:, None]
