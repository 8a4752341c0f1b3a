"""The leading right singular vectors of the normalized graph, by a randomized SVD."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.hashing import hash_fraction
from cobuy.engine.kernels import dense
from cobuy.engine.matrix import Matrix, summable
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

    def times_gram(vectors: NDArray) -> NDArray:
        shared = matrix.rows.engine.broadcast((vectors * scale * size).astype(np.float32))

        def one_block(block: csr_array) -> NDArray:
            known = block[:, items]
            return known.T @ summable(known @ shared.value / np.maximum(csr.lengths(block), 1)[:, None])

        return matrix.blocks.sum(one_block) * scale / size

    # An item starts from its own numbers, whatever its place among the items.
    basis = (hash_fraction(item_hashes[items, None], np.arange(_RANK)) - 0.5) / size
    for _ in range(_ROUNDS):
        basis = _orthonormal(times_gram(basis))
    values, rotation = np.linalg.eigh(basis.T @ times_gram(basis))
    weights = np.maximum(values - values[0], 0) / np.maximum(values, 1e-6)
    return (basis @ rotation * np.sqrt(weights)).astype(np.float32)


def taste_match(rare: Matrix, vectors: NDArray, degrees: NDArray) -> PairScorer:
    """A user's items, scaled by degree ** -0.5, projected on the vectors. An item without a vector scores zero."""
    items, places = _busiest(degrees, len(vectors)), np.full(len(degrees), -1, np.int32)
    places[items] = np.arange(len(items))
    scaled = (vectors * np.sqrt(np.maximum(degrees[items], 1))[:, None]).astype(np.float32)
    shared = rare.rows.engine.broadcast((items, places, vectors, scaled))

    def match(own: csr_array, pairs: csr_array) -> NDArray:
        items, places, vectors, scaled = shared.value
        columns = places[pairs.indices]
        sums = dense.sums_at(own[:, items] @ vectors, scaled, (pairs.indptr, np.maximum(columns, 0)))
        # The blend takes ratios, which would blow up the rounding errors of a sum that should be zero.
        return (sums - np.float32(1e-6)) * (columns >= 0)

    return lambda pairs: rare.blocks.map(match, pairs.blocks)


def _busiest(degrees: NDArray, count: int) -> NDArray:
    return np.sort(np.argsort(-degrees, kind="stable")[:count])


def _orthonormal(vectors: NDArray) -> NDArray:
    values, rotation = np.linalg.eigh(vectors.T @ vectors)
    kept = values > values[-1] * 1e-10
    return vectors @ (rotation * kept / np.sqrt(np.where(kept, values, 1)))
