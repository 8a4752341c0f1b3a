"""Where training runs, and whether the graph fits there."""

import torch
from scipy.sparse import csr_array

from cobuy.config.gnn import Gnn
from cobuy.errors import CobuyError
from cobuy.spark import machine

# Fitted to measured peaks. A vector is held as weights, gradients, Adam's moments and layers' outputs.
_EDGE_BYTES = 200
_VECTOR_COPIES = {"lightgcn": 20, "gcn": 26}
_NEGATIVE_BYTES = 8


def choose_device(settings: Gnn) -> torch.device:
    if settings.device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if settings.device == "cuda":
        raise CobuyError("gnn.device is cuda, but PyTorch finds no GPU here. Use --set gnn.device=cpu.")
    return torch.device("cpu")


def needed_bytes(
    name: str, users: int, items: int, edges: int, features: csr_array | None, settings: Gnn
) -> int:
    nodes, links = (0, 0) if features is None else (features.shape[1], features.nnz)
    vectors = (users + items + nodes) * settings.dimensions * 4 * _VECTOR_COPIES[name]
    return vectors + (edges + links) * _EDGE_BYTES + users * settings.negatives * _NEGATIVE_BYTES


def require_room(
    name: str, users: int, items: int, edges: int, features: csr_array | None, settings: Gnn
) -> None:
    device = choose_device(settings)
    # The other half of the machine is left to Spark.
    room = torch.cuda.mem_get_info()[0] if device.type == "cuda" else machine.memory_bytes() / 2
    allowed = settings.memory_gb or room / 2**30
    needed = needed_bytes(name, users, items, edges, features, settings) / 2**30
    if needed > allowed:
        raise CobuyError(
            f"Training {name} on {users:,} users, {items:,} items and {edges:,} edges needs about "
            f"{needed:.3g} GiB on one machine ({device.type}), and gnn.memory_gb allows {allowed:.3g}. "
            "Lower gnn.dimensions or graph.window_days, give the driver more memory, or use a model that "
            "is distributed, such as hybrid."
        )
