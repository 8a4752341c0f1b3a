"""The leading right singular vectors of the normalized graph, by a randomized SVD."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.hashing import hash_fraction
from cobuy.engine.matrix import Matrix, summable

_RANK, _ROUNDS = 48, 3


def fit_factors(matrix: Matrix, degrees: NDArray, item_hashes: NDArray) -> NDArray:
    """Items x rank, for the binary matrix scaled by both sides' degrees ** -0.5.

    The weakest vectors fade out, so that no score jumps when one takes another's place from day to day.
    """
    scale = np.maximum(degrees, 1)[:, None] ** -0.5
    # Entries stay near 1, far above the rounding that makes sums exact.
    size = np.sqrt(len(degrees))

    def times_gram(vectors: NDArray) -> NDArray:
        shared = matrix.rows.engine.broadcast((vectors * scale * size).astype(np.float32))

        def one_block(block: csr_array) -> NDArray:
            return block.T @ summable(block @ shared.value / np.maximum(csr.lengths(block), 1)[:, None])

        return matrix.blocks.sum(one_block) * scale / size

    # An item starts from its own numbers, whatever its place among the items.
    basis = (hash_fraction(item_hashes[:, None], np.arange(_RANK)) - 0.5) / size
    for _ in range(_ROUNDS):
        basis = _orthonormal(times_gram(basis))
    values, rotation = np.linalg.eigh(basis.T @ times_gram(basis))
    weights = np.maximum(values - values[0], 0) / np.maximum(values, 1e-6)
    return (basis @ rotation * np.sqrt(weights)).astype(np.float32)


def _orthonormal(vectors: NDArray) -> NDArray:
    values, rotation = np.linalg.eigh(vectors.T @ vectors)
    kept = values > values[-1] * 1e-10
    return vectors @ (rotation * kept / np.sqrt(np.where(kept, values, 1)))
