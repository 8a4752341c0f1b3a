"""What a network is trained for, on one set of edges. The same edges, and no others, carry its messages."""

from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cobuy.config.gnn import Gnn
from cobuy.engine import csr
from cobuy.models.gnn.adjacency import Adjacency
from cobuy.models.gnn.edges import Edges

_GROUP = 16, 256  # the fewest and the most users who share their negatives
_FEWEST_GROUPS = 32
_PRIOR = 0.4  # the weight of log popularity in a score, until validation chooses among these:
_PRIORS = 0, 0.2, _PRIOR, 0.6, 0.8, 1.1
_CUTOFF = 20
_CELLS = 1 << 22  # scores held at a time in validation


class Objective(Protocol):
    metric: str
    adjacency: Adjacency
    penalty: float

    def vectors(self, output: Tensor) -> Tensor:
        """From the network's output, vectors whose dot products are the scores."""

    def loss(self, vectors: Tensor) -> Tensor:
        """Summed over the edges, so that the penalty weighs the same on a node in a graph of any size."""

    def validate(self, vectors: Tensor, held: Edges) -> float:
        """The metric, of which more is better."""

    def biases(self, vectors: Tensor, held: Edges) -> Tensor:
        """More columns for the trained vectors."""


class Ranking:
    """Each of a user's items should outrank a sample of the catalog.

    A group of users shares one sample, which is scored once per user, so the cost of the negatives does not
    grow with the edges.
    """

    metric = f"NDCG@{_CUTOFF}"

    def __init__(self, edges: Edges, settings: Gnn, device: torch.device) -> None:
        self.settings, self.penalty = settings, settings.ranking_penalty
        self.known = edges.matrix(edges["weight"])
        self.adjacency = Adjacency.of(self.known, device)
        # A larger graph has more tastes to tell apart, which takes a wider range of scores.
        self.temperature = settings.temperature or max(min(edges.users, edges.items) ** -0.225, 0.05)
        # Enough groups for a step to draw about the whole catalog, and for their samples' errors to cancel.
        groups = max(edges.items / settings.negatives, _FEWEST_GROUPS)
        self.group = int(np.clip(edges.users / groups, *_GROUP))
        self.owners = torch.tensor(edges["user"], dtype=torch.int64, device=device)
        # Metrics count users, so the heaviest must not drown the rest.
        weights = csr.scaled(self.known, rows=np.maximum(self.known.sum(axis=1), 1) ** -0.5).data
        self.weights = torch.tensor(weights / weights.mean(), device=device)
        buyers = np.bincount(edges["item"][edges["weight"] == 1], minlength=edges.items)
        self.popularity = torch.tensor(np.log1p(buyers), dtype=torch.float32, device=device)
        self.priors = _PRIOR * self.popularity[edges["item"].astype(np.int64)]
        odds = np.sqrt(np.bincount(edges["item"], minlength=edges.items) + 1)
        self.cumulative = torch.tensor(odds.cumsum()[:-1] / odds.sum(), device=device)
        self.corrections = torch.tensor(
            -np.log(settings.negatives * odds / odds.sum()), device=device
        ).float()

    def vectors(self, output: Tensor) -> Tensor:
        return F.normalize(output) * self.temperature**-0.5

    def loss(self, vectors: Tensor) -> Tensor:
        users, items = vectors.split(self.known.shape)
        groups, count, device = users.split(self.group), self.settings.negatives, vectors.device
        # One draw from each equal slice of the odds varies less than independent draws.
        draws = torch.rand(len(groups), count, dtype=torch.float64, device=device)
        drawn = torch.searchsorted(self.cumulative, (draws + torch.arange(count, device=device)) / count)
        negatives = items.index_select(0, drawn.ravel()).split(count)
        priors = _PRIOR * self.popularity[drawn]
        if self.settings.loss == "bpr":
            scores = torch.cat(list(map(_shifted_scores, groups, negatives, priors)))
            rivals = scores.ravel().index_select(
                0, self.owners * count + torch.randint_like(self.owners, count)
            )
        else:
            # The corrections make a sample's sum an estimate of the whole catalog's.
            parts = map(_shifted_scores, groups, negatives, priors + self.corrections[drawn])
            rivals = torch.cat([part.logsumexp(1) for part in parts]).index_select(0, self.owners)
        return (F.softplus(rivals - self.priors - self.adjacency.scores(vectors)) * self.weights).sum()

    def biases(self, vectors: Tensor, held: Edges) -> Tensor:
        """Cosines understate popularity, so scores get as much of it as validates best."""
        weight = max(_PRIORS, key=partial(self.validate, vectors, held)) if len(held) else _PRIOR
        return torch.cat([vectors.new_ones(self.known.shape[0]), weight * self.popularity])[:, None]

    def validate(self, vectors: Tensor, held: Edges, prior: float = _PRIOR) -> float:
        users, items = vectors.split(self.known.shape)
        tested, wanted = np.unique(held["user"], return_counts=True)
        k, lists = min(_CUTOFF, len(items)), []
        for rows in np.array_split(tested, min(len(tested), 1 + len(tested) * len(items) // _CELLS)):
            scores = _shifted_scores(users[rows], items, prior * self.popularity)
            scores[self.known[rows].nonzero()] = -torch.inf
            lists.append(scores.topk(k).indices.cpu().numpy())
        hits = csr.contains(held.matrix(), tested[:, None], np.concatenate(lists))
        gains = 1 / np.log2(np.arange(k) + 2)
        return float(np.mean(hits @ gains / gains.cumsum()[np.minimum(wanted, k) - 1]))


def _shifted_scores(users: Tensor, items: Tensor, shifts: Tensor) -> Tensor:
    return torch.addmm(shifts, users, items.T)


class Ratings:
    """The squared error of the ratings, in standard deviations, so that one penalty suits any scale."""

    metric = "R²"

    def __init__(self, edges: Edges, settings: Gnn, device: torch.device) -> None:
        self.penalty, self.users = settings.rating_penalty, edges.users
        self.adjacency = Adjacency.of(edges.matrix(), device)
        self.ratings = torch.tensor(edges["rating"], device=device)
        self.mean, self.spread = float(self.ratings.mean()), float(self.ratings.std(correction=0)) or 1.0

    def vectors(self, output: Tensor) -> Tensor:
        """Column 0 pairs a 1 with an item's bias and the mean, and column 1 a user's bias with a 1."""
        vectors = output * self.spread**0.5
        vectors[: self.users, 0] = vectors[self.users :, 1] = 1
        vectors[self.users :, 0] = self.mean + 2 * self.spread * output[self.users :, 0]
        vectors[: self.users, 1] = 2 * self.spread * output[: self.users, 1]
        return vectors

    def loss(self, vectors: Tensor) -> Tensor:
        return F.mse_loss(self.adjacency.scores(vectors), self.ratings, reduction="sum") / (
            2 * self.spread**2
        )

    def validate(self, vectors: Tensor, held: Edges) -> float:
        users, items = (
            vectors[held["user"].astype(np.int64)],
            vectors[held["item"].astype(np.int64) + self.users],
        )
        errors = (users * items).sum(1).cpu().numpy() - held["rating"]
        return 1 - float(np.square(errors).mean()) / self.spread**2

    def biases(self, vectors: Tensor, held: Edges) -> Tensor:
        return vectors[:, :0]  # they are learned, as part of the vectors
