"""The leading right singular vectors of the normalized graph, by a randomized SVD."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine.hashing import hash_fraction
from cobuy.engine.kernels import dense
from cobuy.engine.kernels.select import kernel, u
from cobuy.engine.kernels.sparse import Pattern
from cobuy.engine.matrix import Matrix
from cobuy.models.signal import PairScorer

_RANK, _ROUNDS = 48, 3
_MOST_ITEMS = 100_000  # the vectors pass through the driver, and rarer items have little to say of taste


def fit_factors(matrix: Matrix, degrees: NDArray, item_hashes: NDArray) -> NDArray:
    """The busiest items x rank, for the binary matrix scaled by both sides' degrees ** -0.5.

    The weakest vectors fade out, so that no score jumps when one takes another's place from day to day.
    """
    items = _busiest(degrees, int(np.clip(np.count_nonzero(degrees), 1, _MOST_ITEMS)))
    scale = np.maximum(degrees[items], 1)[:, None] ** -0.5
    # Entries stay near 1, far above the rounding that makes sums exact.
    size = np.sqrt(len(items))

    engine, places = matrix.rows.engine, _places(items, len(degrees))

    def times_gram(vectors: NDArray) -> NDArray:
        shared = engine.broadcast((places, (vectors * scale * size).astype(np.float32)))

        def add(total: NDArray, block: csr_array) -> None:
            _add_tastes(total, (block.indptr, block.indices), *shared.value)

        return matrix.blocks.sum(add, vectors.shape) * scale / size

    # An item starts from its own numbers, whatever its place among the items.
    basis = (hash_fraction(item_hashes[items, None], np.arange(_RANK)) - 0.5) / size
    for _ in range(_ROUNDS):
        basis = _orthonormal(times_gram(basis))
    values, rotation = np.linalg.eigh(basis.T @ times_gram(basis))
    weights = np.maximum(values - values[0], 0) / np.maximum(values, 1e-6)
    return (basis @ rotation * np.sqrt(weights)).astype(np.float32)


def taste_match(rare: Matrix, vectors: NDArray, degrees: NDArray) -> PairScorer:
    """A user's items, scaled by degree ** -0.5, projected on the vectors. An item without a vector scores zero."""
    items = _busiest(degrees, len(vectors))
    scaled = (vectors * np.sqrt(np.maximum(degrees[items], 1))[:, None]).astype(np.float32)
    shared = rare.rows.engine.broadcast((items, _places(items, len(degrees)), vectors, scaled))

    def match(own: csr_array, pairs: csr_array) -> NDArray:
        items, places, vectors, scaled = shared.value
        columns = places[pairs.indices]
        sums = dense.sums_at(own[:, items] @ vectors, scaled, (pairs.indptr, np.maximum(columns, 0)))
        # The blend takes ratios, which would blow up the rounding errors of a sum that should be zero.
        return (sums - np.float32(1e-6)) * (columns >= 0)

    return lambda pairs: rare.blocks.map(match, pairs.blocks)


@kernel
def _add_tastes(total: NDArray, histories: Pattern, places: NDArray, vectors: NDArray) -> None:
    """Add the mean of each user's items' vectors to each of those items, rounded as by `summable`."""
    indptr, items = histories
    taste = np.empty(_RANK)
    for user in range(len(indptr) - 1):
        taste[:] = 0
        for p in range(indptr[user], indptr[user + 1]):
            place = places[u(items[u(p)])]
            for d in range(_RANK if place >= 0 else 0):
                taste[d] += vectors[u(place), d]
        for d in range(_RANK):
            taste[d] = np.rint(taste[d] / max(indptr[user + 1] - indptr[user], 1) * 2**24) / 2**24
        for p in range(indptr[user], indptr[user + 1]):
            place = places[u(items[u(p)])]
            for d in range(_RANK if place >= 0 else 0):
                total[u(place), d] += taste[d]


def _places(items: NDArray, size: int) -> NDArray:
    """Each of `size` items' place among `items`, or -1."""
    places = np.full(size, -1, np.int32)
    places[items] = np.arange(len(items))
    return places


def _busiest(degrees: NDArray, count: int) -> NDArray:
    return np.sort(np.argsort(-degrees, kind="stable")[:count])


def _orthonormal(vectors: NDArray) -> NDArray:
    values, rotation = np.linalg.eigh(vectors.T @ vectors)
    kept = values > values[-1] * 1e-10
    return vectors @ (rotation * kept / np.sqrt(np.where(kept, values, 1)))
