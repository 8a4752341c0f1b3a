"""The edges that a network learns from, as Arrow, and the few that are held back to validate it."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.hashing import hash_fraction
from cobuy.graph.history import History

_WEAK = 0.5  # the weight of a view or a cart, in a log that has purchases
_VALIDATION_USERS = 2000
_FEWEST_VALIDATION_EDGES = 50  # fewer would stop training by chance


def edge_block(
    history: History, rows: range, user_hashes: NDArray, validation: csr_array, *, strongest: int, seed: int
) -> pa.Table:
    """One block of users' liked or rated items. An item that is rated but not liked has no weight."""
    users = csr.row_numbers(history.pairs)
    columns = {
        "user": users + np.int32(rows.start),
        "item": history.pairs.indices,
        "weight": (history.is_liked * np.where(history.kinds & strongest, 1, _WEAK)).astype(np.float32),
        "rating": history.rating,
        "held_out": csr.contains(validation, csr.row_numbers(history.pairs), history.pairs.indices),
        "user_fraction": hash_fraction(user_hashes, seed=seed).astype(np.float32)[users],
    }
    return pa.table(columns).filter(history.is_liked | np.isfinite(history.rating))


@dataclass(frozen=True)
class Edges:
    table: pa.Table  # of edge blocks, in order of user and item
    users: int
    items: int

    def __len__(self) -> int:
        return self.table.num_rows

    def __getitem__(self, column: str) -> NDArray:
        return self.table[column].to_numpy()

    def where(self, keep: NDArray) -> "Edges":
        return replace(self, table=self.table.filter(keep))

    def matrix(self, values: NDArray | float = 1) -> csr_array:
        return csr.from_rows(self["user"], self["item"], values, (self.users, self.items))

    def validation(self, eligible: NDArray) -> NDArray:
        """Which edges to hold back: the held-out, eligible ones of a sample of the users."""
        users, held = self["user"], eligible & self["held_out"]
        owners, firsts = np.unique(users[held], return_index=True)
        sample = np.argsort(self["user_fraction"][held][firsts], kind="stable")[:_VALIDATION_USERS]
        held &= np.isin(users, owners[sample])
        return held & (held.sum() >= _FEWEST_VALIDATION_EDGES)
