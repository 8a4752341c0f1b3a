"""All that one block of users did, as one sparse row per user. No Spark here."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.graph.kinds import LIKED, PURCHASE, REJECTED
from cobuy.graph.netting import run_starts

UNKNOWN_AGE = np.iinfo(np.int32).max


@dataclass(frozen=True)
class History:
    """The arrays hold one value per entry of `pairs`. Ages are seconds before the log's end."""

    pairs: csr_array  # users x items, ascending in each row; the value is the number of orders
    kinds: NDArray
    rating: NDArray
    first_age: NDArray
    last_age: NDArray
    since_age: NDArray  # of the first event of the strongest kind
    crawler: int

    @classmethod
    def of(cls, edges: pa.Table, rows: range, items: int, crawler: int) -> "History":
        """From columns row, item, kind and weight, and any of rating, first_age and last_age."""
        keys = (edges["row"].to_numpy().astype(np.int64) - rows.start) << 31 | edges["item"].to_numpy()
        kind = edges["kind"].to_numpy().astype(np.uint8)
        order = np.argsort(keys << 6 | kind)
        starts = np.flatnonzero(run_starts(keys[order]))
        pairs = keys[order[starts]]

        def per_pair(name: str, operation: np.ufunc | None, missing: np.generic) -> NDArray:
            if name not in edges.column_names:
                return np.full(len(starts), missing)
            values = edges[name].fill_null(missing.item()).to_numpy()[order]
            return operation.reduceat(values, starts) if operation else values[starts]

        kind = kind[order]
        orders = np.add.reduceat(edges["weight"].to_numpy()[order] * (kind == PURCHASE), starts)
        first_age = per_pair("first_age", np.maximum, np.int32(-1))
        return cls(
            csr.from_rows(pairs >> 31, pairs & (2**31 - 1), orders, (len(rows), items)),
            np.bitwise_or.reduceat(kind, starts),
            per_pair("rating", np.fmax, np.float32("nan")),
            np.where(first_age < 0, UNKNOWN_AGE, first_age),
            per_pair("last_age", np.minimum, np.int32(UNKNOWN_AGE)),
            per_pair("first_age", None, np.int32(UNKNOWN_AGE)),
            crawler,
        )

    def where(self, keep: NDArray) -> "History":
        if keep.all():
            return self
        arrays = {
            name: getattr(self, name)[keep]
            for name in ("kinds", "rating", "first_age", "last_age", "since_age")
        }
        return replace(self, pairs=csr.where(self.pairs, keep), **arrays)

    def liked(self, wanted: int = LIKED) -> "History":
        return self.where(self.is_liked(wanted))

    def is_liked(self, wanted: int = LIKED) -> NDArray:
        """What models may learn from: no item that was returned or disliked, and nothing of a crawler's."""
        human = csr.per_entry(self.pairs, csr.lengths(self.pairs) <= self.crawler)
        return (self.kinds & wanted > 0) & (self.kinds & REJECTED == 0) & human

    @property
    def binary(self) -> csr_array:
        return csr.with_values(self.pairs, 1)

    @property
    def strongest_kinds(self) -> NDArray:
        """Of each pair: a purchase before a cart, and that before a view. It is the lowest bit."""
        return self.kinds & -self.kinds

    def of_users(self, chosen: NDArray) -> "History":
        """With the other users' rows empty."""
        return self.where(csr.per_entry(self.pairs, chosen))
