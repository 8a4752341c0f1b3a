"""`gcn` and `lightgcn`: trained on the driver with PyTorch Geometric, and ranked on the executors."""

from functools import partial
from importlib.util import find_spec
from typing import ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Product
from cobuy.errors import CobuyError
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.graph.splits import validation_pairs
from cobuy.models.gnn.edges import Edges, edge_block
from cobuy.models.model import (
    ITEM_RATING_VECTORS,
    ITEM_VECTORS,
    USER_RATING_VECTORS,
    USER_VECTORS,
    Matrices,
    Model,
    Needs,
)
from cobuy.models.signal import Scores, Signal

_SEED = 1 << 31  # apart from the seeds of the other splits


class LightGcn(Model):
    """LightGCN (He et al., 2020): embeddings that are only averaged over the edges."""

    name = "lightgcn"
    needs = Needs(extra="gnn")
    uses_features: ClassVar[bool] = False

    def check(self) -> None:
        if not (find_spec("torch") and find_spec("torch_geometric")):
            raise CobuyError(
                f"Model {self.name} needs PyTorch Geometric. In cobuy's source folder, run pip install '.[gnn]' "
                "or uv sync --extra gnn."
            )
        if self.settings.gnn.device == "cuda":
            from cobuy.models.gnn.capacity import choose_device

            choose_device(self.settings.gnn)

    def fit(self, graph: Graph) -> Matrices:
        self.check()
        from cobuy.models.gnn.capacity import require_room
        from cobuy.models.gnn.embed import embed

        name, users, items = self.name, graph.users.size, graph.items.size
        features = graph.features.matrix if self.uses_features else None
        require_room(name, users, items, graph.metadata.counts.get("edges", 0), features, self.settings.gnn)

        seed = self.settings.gnn.seed
        blocks = graph.history.map(
            partial(edge_block, strongest=graph.strongest, seed=seed),
            graph.users.ranges(),
            graph.user_hashes,
            validation_pairs(graph, _SEED + seed),
        )
        # One block at a time, since Spark limits the size of a job's results.
        edges = Edges(pa.concat_tables(blocks.rdd().toLocalIterator(prefetchPartitions=True)), users, items)
        ranking, ratings = embed(name, edges, features, self.settings.gnn, graph.checkpoints)

        vectors = {USER_VECTORS: (ranking.users, graph.users), ITEM_VECTORS: (ranking.items, graph.items)}
        if ratings:
            vectors[USER_RATING_VECTORS] = ratings.users, graph.users
            vectors[ITEM_RATING_VECTORS] = ratings.items, graph.items
        return {key: Matrix.of(*each) for key, each in vectors.items()}

    def score(self, graph: Graph, fitted: Matrices, query_users: Blocks[History]) -> dict[Signal, Scores]:
        if query_users.axis is graph.users:
            users = fitted[USER_VECTORS].map(_of_query_users, query_users)
        else:
            shared = graph.engine.broadcast((fitted[USER_VECTORS].whole(), fitted[ITEM_VECTORS].whole()))
            blocks = query_users.map(lambda history: _folded_in(history, *shared.value))
            users = Matrix(blocks, fitted[USER_VECTORS].columns, 0)
        return {Signal(name=self.name): Product(users, fitted[ITEM_VECTORS].T)}


class Gcn(LightGcn):
    """A graph convolutional network, which also learns from the items' features and predicts ratings."""

    name = "gcn"
    uses_features = True


def _of_query_users(vectors: NDArray, query_users: History) -> NDArray:
    return vectors * (csr.lengths(query_users.pairs) > 0)[:, None]


def _folded_in(history: History, users: NDArray, items: NDArray) -> NDArray:
    """A known user keeps their trained vector. Any other gets the mean of their items'."""
    liked = history.liked().binary
    means = csr.scaled(liked, rows=1 / np.maximum(csr.lengths(liked), 1)) @ items
    return np.where((history.vertices >= 0)[:, None], users[history.vertices], means)
