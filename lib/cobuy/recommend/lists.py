"""One block of users' lists, with their reasons. No Spark here."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.graph import kinds
from cobuy.graph.history import History
from cobuy.recommend.fill import FILLED
from cobuy.recommend.placement import Placement

_OWN_FAMILIES = ("own history", "buying rhythm")


@dataclass(frozen=True)
class Lists:
    """The arrays hold one value, or one row, per entry of `ranked`."""

    ranked: csr_array
    filled: NDArray
    because: NDArray | None = None  # an item of the history, or -1
    # How much each family, and then each signal that explains, added to a blended score.
    parts: NDArray | None = None
    families: tuple[str, ...] = ()

    @classmethod
    def chosen(cls, placement: Placement, scores: csr_array, history: History) -> "Lists":
        ranked, origins = placement.choose(csr.scaled(scores, columns=placement.rules.multipliers), history)
        return cls(ranked, origins == FILLED)

    def explained(self, listed: csr_array, inners: NDArray, history: History) -> "Lists":
        """The reason is the largest term of the signal that added most, or the user's own past with it.

        `inners` has each explaining signal's largest term for each entry of `listed`.
        """
        users, items = csr.row_numbers(self.ranked), self.ranked.indices
        inners = inners[:, csr.find(listed, users, items)]
        added = 0 if self.parts is None else self.parts[:, len(self.families) :].T
        because = inners[np.where(inners >= 0, added, -np.inf).argmax(axis=0), np.arange(len(items))]
        if set(self.families) & set(_OWN_FAMILIES):
            because = np.where(
                csr.contains(history.liked(kinds.INTEREST).pairs, users, items), items, because
            )
        return replace(self, because=np.where(self.filled, -1, because))
