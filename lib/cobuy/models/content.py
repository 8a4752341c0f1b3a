"""Content: items are alike by their embeddings, or by the features that they share. An item needs no sales."""

from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.config.modeling import SimilaritySettings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.kernels import dense, sparse
from cobuy.engine.matrix import Matrix
from cobuy.engine.panel import Block
from cobuy.engine.product import Mask, Product, top_k
from cobuy.errors import CobuyError
from cobuy.graph.features import Features
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.model import Matrices, Model, Needs
from cobuy.models.nearest import Clusters, normalized
from cobuy.models.neighbors import NEIGHBORS
from cobuy.models.signal import PairScorer, Scores, Signal
from cobuy.tables import TITLE_KIND

_MOST_IDLE = 50_000
_UNIT: "WeakKeyDictionary[Features, dict[str, Block]]" = WeakKeyDictionary()
_EXACT_FANOUTS = 10  # embeddings are all compared up to this many times `max_fanout`


class Content(Model):
    name = "content"
    needs = Needs(features=True)
    search_space = NEIGHBORS

    def fit(self, graph: Graph) -> Matrices:
        product = similarity(graph, self.settings.similarity)
        if product is None:
            raise CobuyError(
                "Model content needs items with titles, features or vectors. Give a catalog with --items."
            )
        own = top_k(product, self.settings.similarity.neighbors, Mask.off_diagonal(product.left))
        own = own.map(lambda block: csr.where(block, block.data > 0)).persist()
        # Among equals, neighbors are the popular items, so a new item is reached only through its own.
        return {"neighbors": own.map(lambda block, reverse: block.maximum(reverse), own.T)}

    def score(self, graph: Graph, fitted: Matrices, query_users: Blocks[History]) -> dict[Signal, Scores]:
        history = graph.per_user(query_users.map(lambda history: history.liked().binary))
        return {Signal(name="neighbors", explains=True): Product(history, fitted["neighbors"])}


def similarity(
    graph: Graph, settings: SimilaritySettings, sources: NDArray | None = None, targets: NDArray | None = None
) -> Product | None:
    """Items x items: the cosine of their embeddings, or else of their features, weighted by rarity.

    None without either. Only the items that `sources` marks get neighbors. `targets` marks those that can be
    neighbors, so that no others use up the fan-out; the caller still masks the rest.
    """
    unit, everything = _unit_vectors(graph, settings), np.ones(graph.items.size, bool)
    if not unit.size:
        return None
    sources, targets = (everything if marks is None else marks for marks in (sources, targets))
    if isinstance(unit, np.ndarray):
        return _by_embeddings(graph, unit, sources, np.flatnonzero(targets & unit.any(axis=1)), settings)
    left, right = (csr.where(unit, csr.per_entry(unit, marks)) for marks in (sources, targets))
    features = graph.engine.axis_of([unit.shape[1]])
    return Product(
        Matrix.of(left, graph.items, features), Matrix.of(_leads(right, settings), features, graph.items)
    )


def likely_sources(degrees: NDArray) -> NDArray:
    """The items that a history can be expected to hold: in a catalog that dwarfs its log, those with events."""
    return (degrees > 0) | (np.count_nonzero(degrees == 0) <= _MOST_IDLE)


def _by_embeddings(
    graph: Graph, unit: NDArray, sources: NDArray, targets: NDArray, settings: SimilaritySettings
) -> Product:
    """Comparing all pairs takes quadratic time, so a large catalog is searched by cluster."""
    if not len(targets) or len(unit) <= _EXACT_FANOUTS * settings.max_fanout:
        return Product(Matrix.of(unit * sources[:, None], graph.items), Matrix.of(unit, graph.items).T)
    shared = graph.engine.broadcast((Clusters.of(unit, targets, settings.max_fanout), sources))
    count = 2 * settings.neighbors  # with room for boosts, and for the item itself

    def search(span: range) -> csr_array:
        (clusters, sources), rows = shared.value, slice(span.start, span.stop)
        return clusters.search(clusters.vectors[rows] * sources[rows, None], count)

    found = Matrix(graph.items.ranges().map(search), graph.items, count * len(unit))
    return Product(found, Matrix.identity(graph.items))


def profile_match(graph: Graph, weights: Matrix, settings: SimilaritySettings) -> PairScorer:
    """An item's summed cosine with all of a user's weighted items, and not only with its neighbors."""
    shared = graph.engine.broadcast(_unit_vectors(graph, settings))

    def match(own: csr_array, pairs: csr_array) -> NDArray:
        unit, pattern = shared.value, (pairs.indptr, pairs.indices)
        if isinstance(unit, np.ndarray):
            return dense.sums_at(own @ unit, unit, pattern)
        operands = ((block.indptr, block.indices, block.data) for block in (csr.typed(own @ unit), unit))
        return sparse.dots_at(*operands, unit.shape[1], pattern)

    return lambda pairs: weights.blocks.map(match, pairs.blocks)


def embeddings(catalog: pa.Table) -> NDArray | None:
    """The catalog's vectors, at length 1. An item without one has zeros."""
    given = catalog["vector"].combine_chunks()
    if not len(values := given.flatten().to_numpy(zero_copy_only=False)):
        return None
    known = given.is_valid().to_numpy(zero_copy_only=False)
    vectors = np.zeros((len(given), len(values) // known.sum()), np.float32)
    vectors[known] = values.reshape(known.sum(), -1)
    vectors[~np.isfinite(vectors).all(axis=1)] = 0
    return normalized(vectors) if vectors.any() else None


def unit_rows(block: csr_array) -> csr_array:
    lengths = np.sqrt(csr.reduce_rows(block, np.square(block.data, dtype=np.float64)))
    return csr.scaled(block, rows=1 / np.maximum(lengths, 1e-30))


def _unit_vectors(graph: Graph, settings: SimilaritySettings) -> Block:
    """The blend's cuts share their graph's features, and so these."""
    known, chosen = _UNIT.setdefault(graph.features, {}), str(settings.features)
    if chosen not in known:
        known[chosen] = _weighed(graph, settings)
    return known[chosen]


def _weighed(graph: Graph, settings: SimilaritySettings) -> Block:
    """A few stray embeddings do not displace the features of all the other items."""
    links = _chosen(graph, settings)
    frequency = np.bincount(links.indices, minlength=links.shape[1])
    unit = unit_rows(csr.scaled(links, columns=np.log((1 + graph.items.size) / np.maximum(frequency, 1))))
    vectors = embeddings(graph.catalog) if settings.features is None else None
    if vectors is None or 2 * np.count_nonzero(known := vectors.any(axis=1)) < np.count_nonzero(
        csr.lengths(unit)
    ):
        return unit
    # An item without an embedding gets the mean of those that share its features.
    lacking = unit[~known]
    used = np.unique(lacking.indices)
    by_feature = unit[:, used].T @ vectors / np.maximum(frequency[used, None], 1)
    vectors[~known] = normalized(lacking[:, used] @ by_feature)
    return vectors


def plain_features(graph: Graph, settings: SimilaritySettings) -> csr_array:
    """Items x features, binary. Title words need weighting, so they count only if named or alone."""
    links = _chosen(graph, settings)
    if not links.nnz:
        raise CobuyError("similarity.content_weight needs items with features. Give a catalog with --items.")
    columns = csr.where(links, ~_of_kinds(graph, [TITLE_KIND])[links.indices])
    return columns if columns.nnz and settings.features is None else links


def bounded(links: csr_array, settings: SimilaritySettings) -> csr_array:
    return csr.typed(_leads(links, settings).T.tocsr())


def _leads(links: csr_array, settings: SimilaritySettings) -> csr_array:
    """Features x items. A feature of very many items leads only to the most popular of them."""
    by_feature = csr.typed(links.T.tocsr())
    return csr.where(by_feature, csr.places(by_feature) < settings.max_fanout)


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
