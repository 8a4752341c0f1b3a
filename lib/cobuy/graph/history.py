"""All that one block of users did, as one sparse row per user. No Spark here."""

from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.graph.kinds import INTEREST, PURCHASE

UNKNOWN_AGE = np.iinfo(np.int32).max


@dataclass(frozen=True)
class History:
    """The arrays hold one value per entry of `pairs`. Ages are seconds before the log's end."""

    pairs: csr_array  # users x items, ascending in each row; the value is the number of orders
    kinds: NDArray
    is_liked: NDArray
    rating: NDArray
    first_age: NDArray
    last_age: NDArray

    @classmethod
    def of(cls, edges: pa.Table, users: int, items: int) -> "History":
        """From the columns row, item, kind, liked and weight, and any of rating, first_age and last_age."""
        keys = edges["row"].to_numpy().astype(np.int64) * items + edges["item"].to_numpy()
        order = np.argsort(keys)
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))

        def per_pair(name: str, operation: np.ufunc, missing: np.generic) -> NDArray:
            if name not in edges.column_names:
                return np.full(len(starts), missing)
            return operation.reduceat(edges[name].fill_null(missing.item()).to_numpy()[order], starts)

        orders = edges["weight"].to_numpy() * (edges["kind"].to_numpy() == PURCHASE)
        first_age = per_pair("first_age", np.maximum, np.int32(-1))
        rows, columns = np.divmod(keys[order[starts]], items)
        return cls(
            csr.from_rows(rows, columns, np.add.reduceat(orders[order], starts), (users, items)),
            per_pair("kind", np.bitwise_or, np.int8(0)).astype(np.uint8),
            per_pair("liked", np.logical_or, np.False_),
            per_pair("rating", np.fmax, np.float32("nan")),
            np.where(first_age < 0, UNKNOWN_AGE, first_age),
            per_pair("last_age", np.minimum, np.int32(UNKNOWN_AGE)),
        )

    def where(self, keep: NDArray) -> "History":
        if keep.all():
            return self
        return History(csr.where(self.pairs, keep), *(getattr(self, f.name)[keep] for f in fields(self)[1:]))

    def liked(self, among: int = INTEREST) -> "History":
        return self.where(self.is_liked & (self.kinds & among > 0))

    def of_users(self, chosen: NDArray) -> "History":
        """With the other users' rows empty."""
        return self.where(csr.per_entry(self.pairs, chosen))

    def among(self, pairs: csr_array) -> NDArray:
        """Which entries are also those of `pairs`."""
        return csr.contains(pairs, csr.row_numbers(self.pairs), self.pairs.indices)

    @property
    def binary(self) -> csr_array:
        return csr.with_values(self.pairs, 1)

    @property
    def strongest_kinds(self) -> NDArray:
        """Of each pair: a purchase before a cart, and that before a view. It is the lowest bit."""
        return self.kinds & -self.kinds
