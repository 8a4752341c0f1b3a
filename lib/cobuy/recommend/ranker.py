"""Users' lists for any number of placements, made from one set of scores in one task per block of users."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.blocks import Blocks, together
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Mask, Product, largest_terms, score_pairs, top_k
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.signal import PerOwnItem, Scores, Signal
from cobuy.recommend.blend import Blend, Candidates
from cobuy.recommend.candidates import describe, put_forward
from cobuy.recommend.fill import FILLED
from cobuy.recommend.lists import Lists
from cobuy.recommend.placement import MAIN, Placement
from cobuy.recommend.reorders import reorder_odds
from cobuy.recommend.steady import steadied

_USUAL_DEPTH = 40  # the lists that the signals' numbers of candidates are meant for
_TOTALED = 100  # a plain model's score counts as a share of this many of the user's best


@dataclass(frozen=True)
class Ranker:
    """A model's signals for some users."""

    graph: Graph
    histories: Blocks[History]
    signals: Mapping[Signal, Scores]
    blend: Blend | None
    main: Placement  # the signals put forward what suits it, so no other placement changes a score
    served: Matrix | None = None  # the scores that steady the main list
    steadiness: float = 0

    def lists(self, placements: Mapping[str, Placement], explain: bool = True) -> Blocks[dict[str, Lists]]:
        if self.blend:
            lists = self._blended(self.blend, placements, explain)
        else:
            made, names = [self._plain(placement) for placement in placements.values()], list(placements)
            lists = together(*made).map(lambda each: dict(zip(names, each, strict=True)))
        return self._with_reasons(lists, sum(p.k for p in placements.values())) if explain else lists

    def scores_at(self, pairs: Blocks[csr_array]) -> Blocks[csr_array]:
        """The model's score for each pair, before any boost. It is zero where the model has nothing to go on."""
        if not self.signals:
            return pairs.map(lambda block: csr.with_values(block, 0))
        if not (blend := self.blend):
            return pairs.map(csr.with_values, score_pairs(self._product, self.graph.per_user(pairs)))
        found = describe(self.graph, self.histories, self.signals, self._usual(), [pairs])
        return pairs.map(lambda block, found: csr.at(blend.probabilities(found), block), found)

    def shares_at(self, pairs: Blocks[csr_array]) -> Blocks[csr_array]:
        """The same as shares of each user's interest, which compare between users."""
        if self.blend or not self.signals:
            return self.scores_at(pairs)

        def share(scores: csr_array, best: csr_array) -> csr_array:
            return csr.scaled(scores, rows=1 / np.maximum(csr.reduce_rows(best, np.abs(best.data)), 1e-20))

        return self.scores_at(pairs).map(share, top_k(self._product, _TOTALED).blocks)

    def best_among(self, items: NDArray, count: int) -> Blocks[csr_array]:
        """About each user's `count` best of some items, by the cheap signals alone."""
        if np.count_nonzero(items) <= 2 * count:
            chosen = np.flatnonzero(items)
            return self.histories.map(lambda history: csr.repeated(chosen, history.pairs.shape))
        products = [signal for signal, scores in self.signals.items() if isinstance(scores, Product)]
        cheap = {
            replace(signal, candidates=count): scores
            for signal, scores in self.signals.items()
            if signal in products[:1] or (signal.candidates and signal not in products)
        }
        return put_forward(self.histories, cheap, self._mask(self.main, items.astype(np.float32)), times=1)

    @property
    def _product(self) -> Product:
        [product] = self.signals.values()
        assert isinstance(product, Product)
        return product

    @property
    def _explaining(self) -> dict[str, Product]:
        return {s.name: each for s, each in self.signals.items() if s.explains and isinstance(each, Product)}

    def _mask(self, placement: Placement, multipliers: NDArray | None = None) -> Mask:
        shared = self.graph.engine.broadcast(placement.rules)
        excluded = self.graph.per_user(self.histories.map(lambda history: shared.value.excluded(history)))
        return Mask(excluded, placement.rules.multipliers if multipliers is None else multipliers)

    def _usual(self) -> Blocks[csr_array]:
        wanted = min(self.main.depth, 3 * self.main.k)
        return put_forward(self.histories, self.signals, self._mask(self.main), max(1, wanted / _USUAL_DEPTH))

    def _plain(self, placement: Placement) -> Blocks[Lists]:
        shared = self.graph.engine.broadcast(placement)
        if placement.only_bought:
            return self.histories.map(
                lambda history: Lists.chosen(shared.value, reorder_odds(history), history)
            )
        if not self.signals:
            return self.histories.map(lambda history: _popular(shared.value, history))
        multipliers = placement.rules.multipliers
        wanted = [(multipliers, placement.depth)]
        wanted += [
            (multipliers * each.items, placement.rules.caps.depth(each.places)) for each in placement.reserves
        ]
        tops = [
            top_k(self._product, count, self._mask(placement, factors)).blocks for factors, count in wanted
        ]

        def choose(history: History, *tops: csr_array) -> Lists:
            ranked, origins = shared.value.choose(csr.merged(tops), history)
            return Lists(ranked, origins == FILLED)

        return self.histories.map(choose, *tops)

    def _blended(
        self, blend: Blend, placements: Mapping[str, Placement], explain: bool
    ) -> Blocks[dict[str, Lists]]:
        others = [pairs for placement in placements.values() for pairs in self._more_candidates(placement)]
        served, steadiness = [self.served.blocks] if self.served else [], self.steadiness
        found = describe(self.graph, self.histories, self.signals, self._usual(), others + served)
        shared = self.graph.engine.broadcast(dict(placements))
        family_of = {signal.name: signal.family for signal in self.signals}
        families = tuple(sorted({*family_of.values()} - {""}))
        groups = [{name for name in family_of if family_of[name] == family} for family in families]
        groups += [{name} for name in self._explaining]
        knows_own = any(isinstance(scores, PerOwnItem) for scores in self.signals.values())

        def choose(found: Candidates, history: History, served: csr_array | None = None) -> dict[str, Lists]:
            chances, made = blend.probabilities(found), {}
            for name, placement in shared.value.items():
                scores = reorder_odds(history) if placement.only_bought and not knows_own else chances
                if name == MAIN and served is not None:
                    scores = steadied(scores, served, steadiness)
                ranked, origins = placement.choose(
                    csr.scaled(scores, columns=placement.rules.multipliers), history
                )
                made[name] = lists = Lists(ranked, origins == FILLED)
                if explain and not placement.only_bought:
                    members = np.array(
                        [[each in group for each in found.names] for group in groups], np.float32
                    )
                    parts = np.zeros((len(origins), len(groups)), np.float32)
                    parts[~lists.filled] = blend.parts(found, origins[~lists.filled], members)
                    made[name] = replace(lists, parts=parts, families=families)
            return made

        return found.map(choose, self.histories, *served)

    def _more_candidates(self, placement: Placement) -> list[Blocks[csr_array]]:
        """What a placement needs and the usual candidates may lack."""
        if placement.only_bought:
            return [self.histories.map(partial(_likely_reorders, count=placement.depth))]
        usual, own = self.main.rules.multipliers, placement.rules.multipliers
        more = [self.best_among(each.items & (own > 0), 2 * each.places) for each in placement.reserves]
        is_favored = own > usual
        if is_favored.any():
            more.append(self.best_among(is_favored, placement.k))
        popularity = self.main.rules.popularity
        is_narrow = popularity[own > 0].sum() < 0.7 * popularity.sum()
        if is_narrow or placement.k > 2 * max(_USUAL_DEPTH, self.main.k):
            more.append(self.best_among(own > 0, max(10, min(placement.depth, 2 * placement.k))))
        return more

    def _with_reasons(self, lists: Blocks[dict[str, Lists]], length: int) -> Blocks[dict[str, Lists]]:
        listed = lists.map(lambda made: csr.union([each.ranked for each in made.values()]))
        pairs = Matrix(listed, self.graph.items, length * listed.axis.size)

        def add_reasons(
            made: dict[str, Lists], listed: csr_array, history: History, *largest: tuple[NDArray, NDArray]
        ) -> dict[str, Lists]:
            inners = np.array([inners for _, inners in largest])
            return {name: each.explained(listed, inners, history) for name, each in made.items()}

        terms = [largest_terms(product, pairs) for product in self._explaining.values()]
        return lists.map(add_reasons, listed, self.histories, *terms) if terms else lists


def _likely_reorders(history: History, count: int) -> csr_array:
    return csr.best(reorder_odds(history), count)[0]


def _popular(placement: Placement, history: History) -> Lists:
    lists = Lists.chosen(placement, csr.typed(csr_array(history.pairs.shape)), history)
    return replace(
        lists, ranked=csr.with_values(lists.ranked, placement.rules.popularity[lists.ranked.indices])
    )
