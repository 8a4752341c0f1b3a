"""A shortcut past very long rows of B, which would make a plain product cost A's rows x B's columns.

Only a hub's head, its largest values, puts columns forward. Its other values are looked up for the columns
that a row touches anyway. A row's result stands if no untouched column could have beaten it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from cobuy.engine import csr

_LONG, _HEAD = 8192, 256
_LOOKUP_COST = 8  # in entries read

Ranked = tuple[csr_array, NDArray]  # scores, best first in each row, and the sums behind them


@dataclass(frozen=True)
class Hubs:
    """The arrays hold one value per row of B."""

    heads: NDArray  # the appended row that holds its head, or itself
    limits: NDArray  # the largest value outside its head, or 0

    @classmethod
    def find(cls, b: csr_array) -> tuple[csr_array, "Hubs | None"]:
        """B, with the heads of any hubs appended as rows."""
        long = np.flatnonzero(csr.lengths(b) > _LONG)
        if not (len(long) and b.has_sorted_indices and 0 < b.data.min() < b.data.max()):
            return b, None
        rows, heads, limits = csr.typed(b[long]), np.arange(b.shape[0]), np.zeros(b.shape[0], np.float32)
        heads[long] = b.shape[0] + np.arange(len(long))
        limits[long] = csr.best(rows, _HEAD)[0].data[_HEAD - 1 :: _HEAD]
        above = csr.where(rows, rows.data > csr.per_entry(rows, limits[long]))
        return csr.typed(vstack([b, above], format="csr")), cls(heads, limits)

    def top_k(
        self, a: csr_array, lengths: NDArray, rank: Callable[..., Ranked], k: int, boost: float
    ) -> Ranked:
        """`rank(entries to read, entries to look up)` is the kernel, and `boost` the largest multiplier."""
        heads, limits = self.heads[a.indices], self.limits[a.indices]
        short, full = (csr.reduce_rows(a, lengths[rows].astype(np.int64)) for rows in (heads, a.indices))
        cut = csr.per_entry(a, _LOOKUP_COST * short < full) & (limits > 0) & (a.data > 0)
        read = csr.make(a.indptr, np.where(cut, heads, a.indices), a.data, len(lengths))
        best, sums = rank(read, csr.where(a, cut))
        untouched = csr.reduce_rows(a, a.data * limits * cut) * boost * 1.001  # with room for rounding
        last = csr.reduce_rows(best, best.data, np.minimum) * (csr.lengths(best) == k)
        unsure = (untouched > 0) & (last <= untouched)
        again, more_sums = rank(csr.where(a, csr.per_entry(a, unsure)))
        sure = csr.per_entry(best, ~unsure)
        joined, order = csr.chain([csr.where(best, sure), again])
        return joined, np.concatenate([sums[sure], more_sums])[order]
