"""The leading right singular vectors of the normalized graph, by a randomized SVD."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.matrix import Matrix, summable

_RANK, _SPARE, _ROUNDS = 32, 16, 2


def fit_factors(matrix: Matrix, degrees: NDArray) -> NDArray:
    """Items x rank, for the binary matrix scaled by both sides' degrees ** -0.5."""
    scale = np.maximum(degrees, 1)[:, None] ** -0.5
    # Entries stay near 1, far above the rounding that makes sums exact.
    size = np.sqrt(len(degrees))

    def times_gram(vectors: NDArray) -> NDArray:
        shared = matrix.rows.engine.broadcast((vectors * scale * size).astype(np.float32))

        def one_block(block: csr_array) -> NDArray:
            return block.T @ summable(block @ shared.value / np.maximum(csr.lengths(block), 1)[:, None])

        return matrix.blocks.sum(one_block) * scale / size

    basis = np.random.default_rng(0).standard_normal((len(degrees), _RANK + _SPARE)) / size
    for _ in range(_ROUNDS):
        basis = _orthonormal(times_gram(basis))
    rotation = np.linalg.eigh(basis.T @ times_gram(basis))[1]
    return (basis @ rotation[:, -_RANK:]).astype(np.float32)


def _orthonormal(vectors: NDArray) -> NDArray:
    values, rotation = np.linalg.eigh(vectors.T @ vectors)
    kept = values > values[-1] * 1e-10
    return vectors @ (rotation * kept / np.sqrt(np.where(kept, values, 1)))
