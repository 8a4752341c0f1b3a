"""The two networks. Each maps the normalized adjacency to one vector per node."""

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor, nn
from torch_geometric.nn import GCNConv, LGConv, LightGCN

from cobuy.engine import csr
from cobuy.models.gnn.adjacency import SymmetricProduct, product, to_tensor

_SPREAD = 0.1  # of the first embeddings


class _Undirected:
    """Replaces the sparse product inside a PyTorch Geometric layer."""

    def message_and_aggregate(self, adj_t: Tensor, x: Tensor) -> Tensor:
        return SymmetricProduct.apply(adj_t, x)


class _LGConv(_Undirected, LGConv):
    pass


class _GCNConv(_Undirected, GCNConv):
    pass


class Light(LightGCN):
    def __init__(self, nodes: int, dimensions: int, layers: int) -> None:
        super().__init__(nodes, dimensions, layers)
        self.convs = nn.ModuleList(_LGConv(normalize=False) for _ in range(layers))
        nn.init.normal_(self.embedding.weight, std=_SPREAD)

    def forward(self, adjacency: Tensor) -> Tensor:
        return self.get_embedding(adjacency)


class Convolutional(nn.Module):
    """Two GCNConv layers over learned embeddings, to which items add those of their features."""

    def __init__(self, users: int, features: csr_array, dimensions: int, device: torch.device) -> None:
        super().__init__()
        shared = features[:, np.bincount(features.indices, minlength=features.shape[1]) > 1]
        shared = csr.scaled(shared, rows=np.maximum(csr.lengths(shared), 1) ** -0.5)
        by_node = vstack([csr_array((users, shared.shape[1])), shared], format="csr")
        self.features = to_tensor(by_node).to(device) if by_node.nnz else None
        self.embedding = nn.Parameter(_SPREAD * torch.randn(by_node.shape[0], dimensions))
        self.feature_embedding = nn.Parameter(torch.zeros(by_node.shape[1], dimensions))
        self.convs = nn.ModuleList(_GCNConv(dimensions, dimensions, normalize=False) for _ in range(2))
        for conv in self.convs:
            nn.init.eye_(conv.get_parameter("lin.weight"))  # plain smoothing is a better start than noise

    def forward(self, adjacency: Tensor) -> Tensor:
        # A node without edges has nothing to learn its own embedding from, and that noise would hide its features.
        inputs = self.embedding * (adjacency.crow_indices().diff() > 0)[:, None]
        if self.features is not None:
            inputs = inputs + product(self.features, self.feature_embedding)
        first = self.convs[0](inputs, adjacency)
        second = self.convs[1](first.relu(), adjacency)
        # These skips stand for self-loops, in which a busy node's neighbors would drown its own input.
        return (inputs + first + second) / 3
