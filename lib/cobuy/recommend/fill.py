"""The last step of every list: drop repeats, keep to the caps, cut to k, and fill up from popularity."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.kernels.select import kernel
from cobuy.engine.kernels.sparse import Pattern

FILLED = -1


@dataclass(frozen=True)
class Caps:
    members: Pattern  # items x groups
    limits: NDArray  # how many items of each group a list may hold
    classes: NDArray  # equal for items that are in the same groups

    @classmethod
    def of(cls, members: csr_array, limits: NDArray) -> "Caps":
        marks = np.random.default_rng(0).integers(2**62, size=len(limits))
        return cls(
            (members.indptr, members.indices), limits, csr.reduce_rows(members, marks[members.indices])
        )

    @classmethod
    def none(cls, items: int) -> "Caps":
        return cls.of(csr.typed(csr_array((items, 0))), np.empty(0, np.int32))

    def depth(self, k: int) -> int:
        """How many candidates to ask for, so that k are left after the caps."""
        return max(500, 5 * k) if len(self.limits) else k


def fill(
    ranked: csr_array, k: int, caps: Caps, popular: NDArray, excluded: csr_array, stock: int | None = None
) -> tuple[csr_array, NDArray]:
    """The final lists, and each entry's position in `ranked`, or FILLED. A filled entry scores zero.

    No item is in more than `stock` lists.
    """
    if len(caps.limits) and len(popular) and not stock:
        # Where the caps leave a list short, every list would walk the whole catalog. Few of a class can matter.
        order = np.argsort(caps.classes[popular], kind="stable")
        classes = caps.classes[popular][order]
        places = np.arange(len(order)) - np.searchsorted(classes, classes)
        popular = popular[np.sort(order[places < k + csr.lengths(excluded).max(initial=0)])]
    patterns = ((block.indptr, block.indices) for block in (csr.typed(ranked), csr.typed(excluded)))
    left = np.full(ranked.shape[1], stock or ranked.shape[0], np.int32)
    indptr, items, origins = _fill(
        *patterns, popular, caps.members, caps.limits, left, min(k, ranked.shape[1])
    )
    return csr.make(indptr, items, np.append(ranked.data, 0)[origins], ranked.shape[1]), origins


@kernel
def _fill(
    ranked: Pattern,
    excluded: Pattern,
    popular: NDArray,
    members: Pattern,
    limits: NDArray,
    left: NDArray,
    k: int,
) -> tuple[NDArray, NDArray, NDArray]:
    rows = len(ranked[0]) - 1
    indptr, items, origins = (
        np.zeros(rows + 1, np.int32),
        np.empty(rows * k, np.int32),
        np.empty(rows * k, np.int32),
    )
    barred_in, room = np.full(len(members[0]) - 1, -1, np.int32), limits.copy()
    end = 0
    for row in range(rows):
        for p in range(excluded[0][row], excluded[0][row + 1]):
            barred_in[excluded[1][p]] = row
        first, own = ranked[0][row], ranked[0][row + 1] - ranked[0][row]
        for place in range(own + len(popular)):
            if end == indptr[row] + k:
                break
            item = ranked[1][first + place] if place < own else popular[place - own]
            allowed = barred_in[item] != row and left[item] > 0
            for p in range(members[0][item], members[0][item + 1]):
                allowed &= room[members[1][p]] > 0
            if allowed:
                for p in range(members[0][item], members[0][item + 1]):
                    room[members[1][p]] -= 1
                barred_in[item] = row
                left[item] -= 1
                items[end], origins[end] = item, first + place if place < own else FILLED
                end += 1
        indptr[row + 1] = end
        for item in items[indptr[row] : end]:
            for p in range(members[0][item], members[0][item + 1]):
                room[members[1][p]] += 1
    return indptr, items[:end], origins[:end]
