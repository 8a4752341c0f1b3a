"""Variety: an item loses a share of its score for each one of its kind that stands above it. No Spark here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.kernels.select import kernel, u
from cobuy.engine.kernels.sparse import Csr

SAME_KIND = 0.5  # two items are wholly of one kind from this cosine up, and partly below it


@dataclass(frozen=True)
class Variety:
    kinds: csr_array | None  # items x traits, with rows of length 1 or 0. None if no item's kind is known.
    strength: float  # the share that is lost

    def depth(self, k: int) -> int:
        """How many candidates to ask for, so that there are other kinds to choose."""
        return k if self.kinds is None or not self.strength else max(4 * k, 40)

    def rerank(self, ranked: csr_array, k: int) -> tuple[csr_array, NDArray]:
        """The rows by their discounted scores, and each entry's former position. Only the first k discount others.

        A score is fixed when its item is chosen, and the others only fall, so scores still fall with rank.
        """
        if self.kinds is None or not self.strength:
            return ranked, np.arange(ranked.nnz)
        ranked, kinds = csr.typed(ranked), self.kinds
        operands = ((block.indptr, block.indices, block.data) for block in (ranked, kinds))
        scores = _discounted(*operands, kinds.shape[1], self.strength, k)
        return csr.best(csr.with_values(ranked, scores), int(csr.lengths(ranked).max(initial=1)))


@kernel
def _discounted(ranked: Csr, kinds: Csr, traits: int, strength: float, k: int) -> NDArray:
    indptr, items, scores = ranked[0], ranked[1], ranked[2].copy()
    is_chosen, spread = np.zeros(len(items), np.bool_), np.zeros(traits, np.float32)
    for row in range(len(indptr) - 1):
        first, stop = indptr[row], indptr[row + 1]
        for _ in range(min(k, stop - first)):
            best = -1
            for p in range(first, stop):
                if not is_chosen[u(p)] and (best < 0 or scores[u(p)] > scores[u(best)]):
                    best = p
            is_chosen[best] = True
            own = slice(kinds[0][items[best]], kinds[0][items[best] + 1])
            for trait, weight in zip(kinds[1][own], kinds[2][own]):  # noqa: B905
                spread[u(trait)] = weight
            for p in range(first, stop):
                cosine, item = np.float32(0), u(items[u(p)])
                for q in range(kinds[0][item], kinds[0][item + u(1)]):
                    cosine += spread[u(kinds[1][u(q)])] * kinds[2][u(q)]
                if cosine > 0 and not is_chosen[u(p)]:
                    kept = 1 - strength * min(1.0, float(cosine) / SAME_KIND) ** 2
                    scores[u(p)] *= kept if scores[u(p)] > 0 else 1 / kept
            for trait in kinds[1][own]:
                spread[u(trait)] = 0
    return scores
