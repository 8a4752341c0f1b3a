"""The fast products and their gradients, against dense algebra and PyTorch Geometric's own layers."""

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch_geometric.nn import GCNConv, LightGCN

from cobuy.models.gnn.adjacency import Adjacency
from cobuy.models.gnn.networks import Convolutional, Light

USERS, ITEMS, CPU = 7, 5, torch.device("cpu")
WEIGHTS = np.random.default_rng(0).choice(np.float32([0, 0.5, 1]), (USERS, ITEMS))
WEIGHTS[2] = WEIGHTS[:, 3] = 0  # a user and an item without edges
PAIRS = torch.tensor(np.array(WEIGHTS.nonzero())) + torch.tensor([[0], [USERS]])
EDGES = torch.cat([PAIRS, PAIRS.flip(0)], dim=1), torch.tensor(np.tile(WEIGHTS[WEIGHTS > 0], 2))


@pytest.fixture
def adjacency():
    torch.manual_seed(0)
    return Adjacency.of(csr_array(WEIGHTS), CPU)


def assert_same(ours, our_inputs, theirs, their_inputs):
    torch.testing.assert_close(ours, theirs)
    direction = torch.randn_like(ours)
    torch.testing.assert_close(
        torch.autograd.grad(ours, our_inputs, direction), torch.autograd.grad(theirs, their_inputs, direction)
    )


def test_edge_scores_are_dot_products(adjacency):
    vectors = torch.randn(USERS + ITEMS, 4, requires_grad=True)
    assert_same(adjacency.scores(vectors), vectors, (vectors[PAIRS[0]] * vectors[PAIRS[1]]).sum(1), vectors)


def test_lightgcn_equals_the_plain_model(adjacency):
    ours, plain = Light(USERS + ITEMS, 4, 3), LightGCN(USERS + ITEMS, 4, 3)
    plain.load_state_dict(ours.state_dict())
    assert_same(
        ours(adjacency.normalized), ours.embedding.weight, plain.get_embedding(*EDGES), plain.embedding.weight
    )


def test_gcn_equals_two_plain_layers_over_embeddings_and_shared_features(adjacency):
    features = csr_array(np.float32([[1, 1, 0], [1, 0, 0], [0, 1, 1], [0, 0, 0], [1, 0, 0]]))
    ours = Convolutional(USERS, features, 4, CPU)
    for weights in ours.parameters():
        torch.nn.init.normal_(weights)
    plain = torch.nn.ModuleList(GCNConv(4, 4, add_self_loops=False) for _ in range(2))
    plain.load_state_dict(ours.convs.state_dict())

    shares = torch.tensor([[0, 0]] * USERS + [[0.5**0.5] * 2, [1, 0], [0, 1], [0, 0], [1, 0]])
    linked = torch.tensor(np.r_[WEIGHTS.any(1), WEIGHTS.any(0)])
    inputs = ours.embedding * linked[:, None] + shares @ ours.feature_embedding
    first = plain[0](inputs, *EDGES)
    expected = (inputs + first + plain[1](first.relu(), *EDGES)) / 3
    embeddings = [ours.embedding, ours.feature_embedding]
    layers, plain_layers = list(ours.convs.parameters()), list(plain.parameters())
    assert_same(ours(adjacency.normalized), embeddings + layers, expected, embeddings + plain_layers)
