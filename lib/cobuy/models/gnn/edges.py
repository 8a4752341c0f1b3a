"""The edges that a network learns from, as Arrow, and the few that are held back to validate it."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.graph import kinds
from cobuy.graph.hashing import hash_fraction
from cobuy.graph.history import History

_WEAK = 0.5  # the weight of a view or a cart, in a log that has purchases
_VALIDATION_SHARE = 0.1
_VALIDATION_USERS = 2000
_FEWEST_VALIDATION_EDGES = 50  # fewer would stop training by chance
_SEED = 1 << 31  # apart from the seeds of the splits that came before, whose luck is spent


def edge_block(
    history: History, rows: range, user_hashes: NDArray, item_hashes: NDArray, *, strongest: int, seed: int
) -> pa.Table:
    """One block of users' liked or rated items. An item that is rated but not liked has no weight."""
    history = history.of_users(csr.lengths(history.pairs) <= history.crawler)
    users, items = csr.row_numbers(history.pairs), history.pairs.indices
    liked = (history.kinds & kinds.LIKED > 0) & (history.kinds & kinds.REJECTED == 0)
    columns = {
        "user": users + np.int32(rows.start),
        "item": items,
        "weight": (liked * np.where(history.kinds & strongest, 1, _WEAK)).astype(np.float32),
        "rating": history.rating,
        "luck": hash_fraction(user_hashes[users], item_hashes[items], _SEED + seed).astype(np.float32),
    }
    return pa.table(columns).filter(liked | np.isfinite(history.rating))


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
        """Which edges to hold back: a share of the eligible ones of some users, each of whom keeps one."""
        users, luck = self["user"], self["luck"]
        held = eligible & (luck < _VALIDATION_SHARE)
        held &= np.bincount(users[~held], minlength=self.users)[users] > 0
        owners, firsts = np.unique(users[held], return_index=True)
        held &= np.isin(users, owners[np.argsort(luck[held][firsts], kind="stable")[:_VALIDATION_USERS]])
        return held & (held.sum() >= _FEWEST_VALIDATION_EDGES)
