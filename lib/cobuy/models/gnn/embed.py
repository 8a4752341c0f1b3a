"""Edges in, embeddings out. No Spark here."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.config.gnn import Gnn
from cobuy.models.gnn.capacity import choose_device
from cobuy.models.gnn.checkpoint import Checkpoint
from cobuy.models.gnn.edges import Edges
from cobuy.models.gnn.networks import Convolutional, Light
from cobuy.models.gnn.objectives import Ranking, Ratings
from cobuy.models.gnn.training import train
from cobuy.store.location import Location


@dataclass(frozen=True)
class Embeddings:
    users: NDArray
    items: NDArray


def embed(
    name: str, edges: Edges, features: csr_array | None, settings: Gnn, checkpoints: Location | None = None
) -> tuple[Embeddings, Embeddings | None]:
    """Vectors that rank items, and from `gcn` on rated edges, vectors that predict ratings.

    A user who likes nothing has a ranking vector of zeros.
    """
    features = csr_array((edges.items, 0)) if features is None else features
    device, used = choose_device(settings), []

    def learn(label: str, objective: type[Ranking | Ratings], own: Edges, eligible: NDArray) -> Embeddings:
        sizes = np.array([edges.users, *features.shape])
        inputs = [
            sizes,
            features.indptr,
            features.indices,
            *(own[column] for column in own.table.column_names),
        ]
        used.append(Checkpoint.of(checkpoints, label, inputs, settings))
        # The caller's own random numbers are left as they were.
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(settings.seed)
            network = (
                Convolutional(edges.users, features, settings.dimensions, device)
                if name == "gcn"
                else Light(edges.users + edges.items, settings.dimensions, settings.layers)
            )
            objective_of = partial(objective, settings=settings, device=device)
            held = own.validation(eligible)
            vectors = train(label, network.to(device), objective_of, own, held, settings, used[-1])
        return Embeddings(vectors[: edges.users], vectors[edges.users :])

    liked, rated = edges.where(edges["weight"] > 0), edges.where(np.isfinite(edges["rating"]))
    ranking = Embeddings(
        *(np.zeros((size, settings.dimensions), np.float32) for size in (edges.users, edges.items))
    )
    ratings = None
    if len(liked):
        ranking = learn(name, Ranking, liked, liked["weight"] == 1)
    if name == "gcn" and len(rated) and np.ptp(rated["rating"]):
        ratings = learn(f"{name} ratings", Ratings, rated, np.ones(len(rated), bool))
        # Predicted ratings alone would put obscure items first: they do not say what a user would pick.
        weight = np.float32(settings.rating_weight / rated["rating"].std())
        ranking = Embeddings(
            np.hstack([ranking.users, weight * ratings.users]), np.hstack([ranking.items, ratings.items])
        )
    ranking.users[np.bincount(liked["user"], minlength=edges.users) == 0] = 0
    for checkpoint in used:
        checkpoint.delete()
    return ranking, ratings
