"""The bipartite graph as one symmetric sparse matrix. Its nodes are the users, and then the items.

Autograd would transpose a sparse matrix in every backward pass. This one is its own transpose, so the
gradients of propagation and of the edges' scores are both one more product with it.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.sparse import block_array, csr_array
from torch import Tensor
from torch.nn import functional as F


@dataclass(frozen=True)
class Adjacency:
    pairs: Tensor  # users x items, CSR
    normalized: Tensor  # nodes x nodes, CSR: weights over the root of both ends' degrees
    edge_of: Tensor  # for each entry of `normalized`, its place in `pairs`

    @classmethod
    def of(cls, weights: csr_array, device: torch.device) -> "Adjacency":
        numbered = csr_array((np.arange(1, weights.nnz + 1), weights.indices, weights.indptr), weights.shape)
        both = block_array([[None, numbered], [numbered.T, None]], format="csr")
        edge_of = both.data - 1
        both.data = weights.data[edge_of]
        scale = np.maximum(both.sum(axis=1), 1e-9) ** -0.5
        both.data *= np.repeat(scale, np.diff(both.indptr)) * scale[both.indices]
        return cls(
            to_tensor(weights).to(device), to_tensor(both).to(device), torch.from_numpy(edge_of).to(device)
        )

    def scores(self, vectors: Tensor) -> Tensor:
        """The dot product of each edge's two ends, without copying a vector per edge."""
        return _Scores.apply(vectors, self)


def to_tensor(matrix: csr_array) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse (CSR tensor support is in beta|invariant checks)")
        starts, columns = (torch.from_numpy(a.astype(np.int64)) for a in (matrix.indptr, matrix.indices))
        values = torch.tensor(matrix.data, dtype=torch.float32)
        return torch.sparse_csr_tensor(starts, columns, values, size=matrix.shape, check_invariants=False)


def product(matrix: Tensor, dense: Tensor, values: Tensor | None = None) -> Tensor:
    """`matrix @ dense`, optionally with other values. On a CPU this is faster than torch's sparse product."""
    return F.embedding_bag(
        matrix.col_indices(),
        dense.contiguous(),
        matrix.crow_indices(),
        mode="sum",
        per_sample_weights=matrix.values() if values is None else values,
        include_last_offset=True,
    )


class SymmetricProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: Tensor, vectors: Tensor) -> Tensor:
        context.matrix = matrix
        return product(matrix, vectors.detach())

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, product(context.matrix, gradients[0])


class _Scores(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, vectors: Tensor, adjacency: Adjacency) -> Tensor:
        context.adjacency = adjacency
        context.save_for_backward(vectors)
        users, items = vectors.split(adjacency.pairs.shape)
        return torch.sparse.sampled_addmm(adjacency.pairs, users, items.T, beta=0).values().clone()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        adjacency, [vectors] = context.adjacency, context.saved_tensors
        return product(adjacency.normalized, vectors.detach(), gradients[0][adjacency.edge_of]), None
