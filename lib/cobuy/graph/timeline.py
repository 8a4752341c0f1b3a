"""The single events behind a block of histories. No Spark here."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

UNKNOWN_AGE = np.iinfo(np.int32).max
MOST_EVENTS = 64  # kept per edge: the latest, and the first
ONE_VISIT = 6 * 3600  # seconds. A longer pause starts another visit.


@dataclass(frozen=True)
class Timeline:
    """The purchases, carts and views of liked items: by user, and the latest first."""

    users: NDArray
    entries: NDArray  # places in `History.pairs`
    kinds: NDArray
    ages: NDArray

    @classmethod
    def of(cls, edges: pa.Table, entries: NDArray) -> "Timeline":
        """An edge stands for its first event, its last, and the `ages` between. Without times, for its weight."""
        first = last = np.full(len(edges), UNKNOWN_AGE)
        between = pa.chunked_array([], pa.list_(pa.int32()))
        if "ages" in edges.column_names:
            first, last = (
                edges[name].fill_null(UNKNOWN_AGE).to_numpy() for name in ("first_age", "last_age")
            )
            between = edges["ages"]
        copies = np.where(last == UNKNOWN_AGE, np.minimum(edges["weight"].to_numpy(), MOST_EVENTS), 1)
        lasts, firsts = np.repeat(np.arange(len(edges)), copies.astype(int)), np.flatnonzero(first != last)
        origins = np.concatenate([lasts, firsts, pc.list_parent_indices(between).to_numpy()])
        ages = np.concatenate([last[lasts], first[firsts], pc.list_flatten(between).to_numpy()])
        users, kinds = edges["row"].to_numpy().astype(np.int32), edges["kind"].to_numpy().astype(np.uint8)
        events = cls(users[origins], entries[origins], kinds[origins], ages.astype(np.int32))
        events = events.where(edges["liked"].to_numpy()[origins])
        return events.where(
            np.lexsort((events.kinds, events.entries, events.users.astype(np.int64) << 32 | events.ages))
        )

    def where(self, chosen: NDArray) -> "Timeline":
        return Timeline(self.users[chosen], self.entries[chosen], self.kinds[chosen], self.ages[chosen])

    def of_entries(self, keep: NDArray) -> "Timeline":
        kept = self.where(keep[self.entries])
        return replace(kept, entries=(keep.cumsum(dtype=np.int32) - 1)[kept.entries])

    def later(self, pause: int = 0) -> NDArray:
        """For each event, how many of its user's moments came later. Only a longer pause parts two moments."""
        steps = np.cumsum(np.diff(self.ages, prepend=0) > pause)
        is_latest = np.diff(self.users, prepend=-1) > 0
        return steps - np.maximum.accumulate(steps * is_latest)

    def orders(self, among: int) -> tuple["Timeline", NDArray]:
        """One event per item and visit, of the timed ones of some kinds, and how many such visits came later."""
        events = self.where((self.kinds & among > 0) & (self.ages != UNKNOWN_AGE))
        later = events.later(ONE_VISIT)
        distinct = np.sort(np.unique(events.entries.astype(np.int64) << 32 | later, return_index=True)[1])
        return events.where(distinct), later[distinct]

    def per_entry(self, values: NDArray, count: int, operation: np.ufunc, initial: float) -> NDArray:
        """The events' values, reduced for each of a history's `count` entries."""
        result = np.full(count, initial, values.dtype)
        operation.at(result, self.entries, values)
        return result

    def per_user(self, values: NDArray, count: int, operation: np.ufunc = np.add) -> NDArray:
        """The same for each of its `count` users. One without events gets zero."""
        result, starts = np.zeros(count, values.dtype), np.flatnonzero(np.diff(self.users, prepend=-1))
        result[self.users[starts]] = operation.reduceat(values, starts)
        return result
