"""A training's saved state: weights and counters, and no ids."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from cobuy.config.gnn import Gnn
from cobuy.store.location import Location

# A retry may change these and still carry on from the same weights.
_LIMITS = {"max_steps", "max_minutes", "patience", "checkpoint_seconds", "device", "memory_gb"}


@dataclass(frozen=True)
class Checkpoint:
    file: Location | None

    @classmethod
    def of(cls, folder: Location | None, name: str, inputs: Iterable[NDArray], settings: Gnn) -> "Checkpoint":
        """Named by a digest, so that only the same training finds it."""
        if folder is None:
            return cls(None)
        digest = hashlib.sha256((name + settings.model_dump_json(exclude=_LIMITS)).encode())
        for array in inputs:
            digest.update(np.ascontiguousarray(array).data)
        return cls(folder / f"{digest.hexdigest()[:32]}.pt")

    def load(self) -> dict[str, Any] | None:
        if not (self.file and self.file.exists()):
            return None
        with self.file.fs.open_input_file(self.file.path) as stream:
            return torch.load(stream, map_location="cpu", weights_only=True)

    def save(self, state: dict[str, Any]) -> None:
        if self.file:
            with self.file.create() as stream:
                torch.save(state, stream)

    def delete(self) -> None:
        if self.file:
            self.file.delete()
