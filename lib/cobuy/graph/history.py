"""All that one block of users did, as one sparse row per user. No Spark here."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.graph.kinds import ANY, INTEREST, PURCHASE
from cobuy.graph.timeline import UNKNOWN_AGE, Timeline

_PER_PAIR = ("kinds", "is_liked", "rating", "first_age", "last_age")


@dataclass(frozen=True)
class History:
    """Ages are seconds before the log's end."""

    pairs: csr_array  # users x items, ascending in each row; the value is the number of orders
    vertices: NDArray  # each row's number among the graph's users, or -1
    # These hold one value per entry of `pairs`.
    kinds: NDArray
    is_liked: NDArray
    rating: NDArray
    first_age: NDArray
    last_age: NDArray
    timeline: Timeline | None = None

    @classmethod
    def of(cls, edges: pa.Table, vertices: NDArray, items: int, with_timeline: bool = False) -> "History":
        """From the columns row, item, kind, liked and weight, and any of rating, first_age, last_age and ages."""
        keys = edges["row"].to_numpy().astype(np.int64) * items + edges["item"].to_numpy()
        order = np.argsort(keys)
        is_start = np.diff(keys[order], prepend=-1) > 0
        starts = np.flatnonzero(is_start)

        def per_pair(name: str, operation: np.ufunc, missing: np.generic) -> NDArray:
            if name not in edges.column_names:
                return np.full(len(starts), missing)
            return operation.reduceat(edges[name].fill_null(missing.item()).to_numpy()[order], starts)

        orders = edges["weight"].to_numpy() * (edges["kind"].to_numpy() == PURCHASE)
        first_age = per_pair("first_age", np.maximum, np.int32(-1))
        rows, columns = np.divmod(keys[order[starts]], items)
        entries = np.empty(len(order), np.int32)
        entries[order] = is_start.cumsum() - 1
        return cls(
            csr.from_rows(rows, columns, np.add.reduceat(orders[order], starts), (len(vertices), items)),
            vertices,
            per_pair("kind", np.bitwise_or, np.int8(0)).astype(np.uint8),
            per_pair("liked", np.logical_or, np.False_),
            per_pair("rating", np.fmax, np.float32("nan")),
            np.where(first_age < 0, UNKNOWN_AGE, first_age),
            per_pair("last_age", np.minimum, np.int32(UNKNOWN_AGE)),
            Timeline.of(edges, entries) if with_timeline else None,
        )

    def where(self, keep: NDArray) -> "History":
        if keep.all():
            return self
        return replace(
            self,
            pairs=csr.where(self.pairs, keep),
            timeline=self.timeline and self.timeline.of_entries(keep),
            **{name: getattr(self, name)[keep] for name in _PER_PAIR},
        )

    def without(self, hidden: NDArray, now: int = 0) -> "History":
        """As if the hidden events had never been, and the log had ended at the age `now`."""
        gone, kept, count = self.events.where(hidden), self.events.where(~hidden), self.pairs.nnz
        kept = replace(kept, ages=np.where(kept.ages == UNKNOWN_AGE, UNKNOWN_AGE, kept.ages - now))
        interests = kept.per_entry(kept.kinds, count, np.bitwise_or, 0)
        orders = self.pairs.data - np.bincount(gone.entries[gone.kinds == PURCHASE], minlength=count)
        first_age = kept.per_entry(np.where(kept.ages == UNKNOWN_AGE, -1, kept.ages), count, np.maximum, -1)
        return replace(
            self,
            pairs=csr.with_values(self.pairs, np.maximum(orders, 1) * (interests & PURCHASE > 0)),
            kinds=interests | self.kinds & (ANY ^ INTEREST),
            first_age=np.where(first_age < 0, UNKNOWN_AGE, first_age),
            last_age=kept.per_entry(kept.ages, count, np.minimum, UNKNOWN_AGE),
            timeline=kept,
        ).where((interests > 0) | ~self.is_liked)

    def pairs_of(self, events: NDArray) -> csr_array:
        """The pairs that have any of the chosen events."""
        return csr.where(self.binary, np.bincount(self.events.entries[events], minlength=self.pairs.nnz) > 0)

    def liked(self, among: int = INTEREST) -> "History":
        return self.where(self.is_liked & (self.kinds & among > 0))

    def of_users(self, chosen: NDArray) -> "History":
        """With the other users' rows empty."""
        return self.where(csr.per_entry(self.pairs, chosen))

    @property
    def events(self) -> Timeline:
        assert self.timeline is not None, "the model must declare Needs(ages=True)"
        return self.timeline

    @property
    def binary(self) -> csr_array:
        return csr.with_values(self.pairs, 1)

    @property
    def strongest_kinds(self) -> NDArray:
        """Of each pair: a purchase before a cart, and that before a view. It is the lowest bit."""
        return self.kinds & -self.kinds
