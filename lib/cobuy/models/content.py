"""Content: items are alike by the features that they share, the rarer the more. An item needs no sales."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.config.modeling import SimilaritySettings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.kernels import sparse
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Mask, Product, top_k
from cobuy.errors import CobuyError
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.model import Matrices, Model, Needs
from cobuy.models.neighbors import NEIGHBORS
from cobuy.models.signal import PairScorer, Scores, Signal
from cobuy.tables import TITLE_KIND


class Content(Model):
    name = "content"
    needs = Needs(features=True)
    search_space = NEIGHBORS

    def fit(self, graph: Graph) -> Matrices:
        product = similarity(graph, self.settings.similarity)
        if product is None:
            raise CobuyError(
                "Model content needs items with titles or features. Give a catalog with --items."
            )
        own = top_k(product, self.settings.similarity.neighbors, Mask.off_diagonal(product.left)).persist()
        # Among equals, neighbors are the popular items, so a new item is reached only through its own.
        return {"neighbors": own.map(lambda block, reverse: block.maximum(reverse), own.T)}

    def score(self, graph: Graph, fitted: Matrices, query_users: Blocks[History]) -> dict[Signal, Scores]:
        history = graph.per_user(query_users.map(lambda history: history.liked().binary))
        return {Signal(name="neighbors", explains=True): Product(history, fitted["neighbors"])}


def similarity(graph: Graph, settings: SimilaritySettings) -> Product | None:
    """Items x items: the cosine of their features, weighted by rarity. None without any features."""
    unit = _unit_vectors(graph, settings)
    if not unit.nnz:
        return None
    columns = graph.engine.axis_of([unit.shape[1]])
    left, right = (Matrix.of(part, graph.items, columns) for part in (unit, bounded(unit, settings)))
    return Product(left, right.T)


def profile_match(graph: Graph, weights: Matrix, settings: SimilaritySettings) -> PairScorer:
    """An item's summed cosine with all of a user's weighted items, and not only with its neighbors."""
    shared = graph.engine.broadcast(_unit_vectors(graph, settings))

    def match(own: csr_array, pairs: csr_array) -> NDArray:
        unit = shared.value
        operands = ((block.indptr, block.indices, block.data) for block in (csr.typed(own @ unit), unit))
        return sparse.dots_at(*operands, unit.shape[1], (pairs.indptr, pairs.indices))

    return lambda pairs: weights.blocks.map(match, pairs.blocks)


def _unit_vectors(graph: Graph, settings: SimilaritySettings) -> csr_array:
    links = _chosen(graph, settings)
    frequency = np.bincount(links.indices, minlength=links.shape[1])
    rarity = csr.scaled(links, columns=np.log((1 + graph.items.size) / np.maximum(frequency, 1)))
    lengths = np.sqrt(csr.reduce_rows(rarity, np.square(rarity.data, dtype=np.float64)))
    return csr.scaled(rarity, rows=1 / np.maximum(lengths, 1e-30))


def plain_features(graph: Graph, settings: SimilaritySettings) -> csr_array:
    """Items x features, binary. Title words need weighting, so they count only if named or alone."""
    links = _chosen(graph, settings)
    if not links.nnz:
        raise CobuyError("similarity.content_weight needs items with features. Give a catalog with --items.")
    columns = csr.where(links, ~_of_kinds(graph, [TITLE_KIND])[links.indices])
    return columns if columns.nnz and settings.features is None else links


def bounded(links: csr_array, settings: SimilaritySettings) -> csr_array:
    """A feature of very many items leads only to the most popular of them."""
    by_feature = csr.typed(links.T.tocsr())
    return csr.typed(csr.where(by_feature, csr.places(by_feature) < settings.max_fanout).T.tocsr())


def _chosen(graph: Graph, settings: SimilaritySettings) -> csr_array:
    links = graph.features.matrix
    if settings.features is None:
        return links
    known = sorted(pc.unique(graph.features.kinds).to_pylist())
    for name in settings.features:
        if name.lower() not in map(str.lower, known):
            raise CobuyError(
                f"similarity.features names {name}, but the catalog has: {', '.join(known) or 'none'}."
            )
    return csr.where(links, _of_kinds(graph, settings.features)[links.indices])


def _of_kinds(graph: Graph, names: list[str]) -> NDArray:
    wanted = pa.array([name.lower() for name in names], pa.string())
    return pc.is_in(pc.utf8_lower(graph.features.kinds), wanted).to_numpy(zero_copy_only=False)
