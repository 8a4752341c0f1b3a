"""What one kind of list may hold, and how it is chosen from a block's scores. No Spark job runs here."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.config import Settings
from cobuy.config.rules import RuleSettings
from cobuy.engine import csr
from cobuy.errors import CobuyError
from cobuy.graph import kinds
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.recommend.fill import FILLED, fill
from cobuy.recommend.rules import Rules, make_rules
from cobuy.recommend.selectors import select_items
from cobuy.recommend.variety import Variety

# The names of lists. No placement can have one of them.
MAIN, REORDERS = "the main list", "the reorders"
_ROUNDS = 20  # of handing out scarce items


@dataclass(frozen=True)
class Reserve:
    items: NDArray  # whether each may take the places
    places: int


@dataclass(frozen=True)
class Placement:
    k: int
    rules: Rules
    reserves: tuple[Reserve, ...] = ()
    max_share: float = 1
    only_bought: bool = False  # it lists the user's own purchases, and is never filled up

    @classmethod
    def main(cls, graph: Graph, settings: Settings) -> "Placement":
        """That of `recommendations`."""
        return cls._of(graph, settings, "recommend.k")

    @classmethod
    def named(cls, graph: Graph, settings: Settings, name: str) -> "Placement":
        if name not in settings.placements:
            known = ", ".join(settings.placements) or "none"
            raise CobuyError(f"There is no placement {name}. The settings name: {known}.")
        own = settings.placements[name]
        recommend = settings.recommend.model_copy(update=own.model_dump(exclude={"rules"}, exclude_none=True))
        return cls._of(
            graph, settings.model_copy(update={"recommend": recommend}), f"placement {name}", own.rules
        )

    @classmethod
    def _of(cls, graph: Graph, settings: Settings, name: str, *more: RuleSettings) -> "Placement":
        k, layers = settings.recommend.k, (settings.rules, *more)
        reserved = {selector: places for rules in layers for selector, places in rules.reserve.items()}
        if sum(reserved.values()) > k:
            raise CobuyError(f"rules.reserve holds {sum(reserved.values())} places, but {name} has only {k}.")
        reserves = (Reserve(select_items(graph, [text], "rules.reserve"), n) for text, n in reserved.items())
        return cls(
            k, make_rules(graph, settings, *more), tuple(reserves), min(each.max_share for each in layers)
        )

    def reorders(self) -> "Placement":
        rules = replace(
            self.rules, excluded_kinds=0, popular=self.rules.popular[:0], variety=Variety(None, 0)
        )
        return Placement(self.k, rules, only_bought=True)

    @property
    def depth(self) -> int:
        """How many candidates a list needs, so that k are left."""
        return max(self.rules.depth(self.k), 5 * self.k if self.max_share < 1 else 0)

    def choose(self, scores: csr_array, history: History) -> tuple[csr_array, NDArray]:
        """The lists, and each entry's position in `scores`, or FILLED. The scores include the rules' boosts."""
        rules, excluded, users = self.rules, self.rules.excluded(history), csr.row_numbers(scores)
        is_allowed = (rules.multipliers[scores.indices] > 0) & ~csr.contains(excluded, users, scores.indices)
        if self.only_bought:
            is_allowed &= csr.contains(history.liked(kinds.PURCHASE).pairs, users, scores.indices)

        def best(chosen: NDArray, count: int) -> tuple[csr_array, NDArray]:
            ranked, positions = csr.best(csr.where(scores, chosen), count)
            return ranked, np.flatnonzero(chosen)[positions]

        stock = None if self.max_share == 1 else max(1, int(self.max_share * scores.shape[0]))
        if stock:
            is_allowed = _rationed(scores, is_allowed, self.k, stock)
        ranked, positions = best(is_allowed, self.depth)
        ranked, moved = rules.varied(ranked, self.k)
        parts = []
        for reserve in self.reserves:
            own, own_positions = best(
                is_allowed & reserve.items[scores.indices], rules.caps.depth(reserve.places)
            )
            popular = rules.popular[reserve.items[rules.popular]]
            held, origins = fill(own, reserve.places, rules.caps, popular, excluded, stock)
            parts.append((held, np.append(own_positions, FILLED)[origins]))
        # Reserved items are admitted first, and then take their places by score.
        offered, order = csr.chain([*(held for held, _ in parts), ranked])
        positions = np.concatenate([*(places for _, places in parts), positions[moved]])[order]
        final, origins = fill(offered, self.k, rules.caps, rules.popular, excluded, stock)
        origins = np.append(positions, FILLED)[origins]
        if not self.reserves:
            return final, origins
        final, moved = csr.best(final, self.k, by=np.where(origins == FILLED, -np.inf, final.data))
        return final, origins[moved]


def _rationed(scores: csr_array, is_allowed: NDArray, k: int, stock: int) -> NDArray:
    """An item that more lists want than it may be in goes to the users who score it highest."""
    is_allowed = is_allowed.copy()
    for _ in range(_ROUNDS):
        wanted = np.flatnonzero(is_allowed)[csr.best(csr.where(scores, is_allowed), k)[1]]
        wanted = wanted[np.lexsort((-scores.data[wanted], scores.indices[wanted]))]
        items = scores.indices[wanted]
        places = np.arange(len(items)) - np.searchsorted(items, items)
        if places.max(initial=0) < stock:
            break
        least = np.full(scores.shape[1], -np.inf)
        least[items[places == stock - 1]] = scores.data[wanted[places == stock - 1]]
        is_allowed &= scores.data >= least[scores.indices]
        is_allowed[wanted[places >= stock]] = False
    return is_allowed
