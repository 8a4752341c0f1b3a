"""Every user's list, made in one task per block of users."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Mask, Product, largest_terms, top_k
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.signal import Scores, Signal
from cobuy.recommend.blend import Blend, Candidates
from cobuy.recommend.candidates import gather_candidates
from cobuy.recommend.fill import FILLED, fill
from cobuy.recommend.rules import Rules
from cobuy.spark.share import Shared


@dataclass(frozen=True)
class Lists:
    """The arrays hold one value, or one row, per entry of `ranked`."""

    ranked: csr_array
    filled: NDArray
    because: NDArray | None = None  # an item of the history, or -1
    signals: tuple[str, ...] = ()
    parts: NDArray | None = None  # how much each signal added to a blended score
    families: tuple[str, ...] = ()


def make_lists(
    graph: Graph,
    signals: Mapping[Signal, Scores],
    blend: Blend | None,
    rules: Rules,
    settings: Settings,
    query_users: Blocks[History] | None = None,
) -> Blocks[Lists]:
    """Lists with reasons for all users, or without them for those with rows in `query_users`."""
    k, shared = settings.recommend.k, graph.engine.broadcast(rules)
    histories = query_users or graph.history
    excluded = graph.per_user(graph.history.map(lambda history: shared.value.excluded(history)))
    mask = Mask(excluded, rules.multipliers)
    if blend:
        candidates = gather_candidates(histories, signals, mask, settings)
        families = tuple(signal.family for signal in signals)
        lists = candidates.map(
            lambda found, barred: _blended(found, barred, blend, families, shared, k), excluded.blocks
        )
    elif signals:
        [product] = signals.values()
        assert isinstance(product, Product)
        best = top_k(product, rules.caps.depth(k), mask)
        lists = best.blocks.map(
            lambda ranked, barred: _finish(ranked, barred, shared.value, k)[0], excluded.blocks
        )
    else:
        lists = excluded.blocks.map(lambda barred: _popular(barred, shared.value, k))
    return lists if query_users else _with_reasons(graph, lists, signals, k)


def _finish(ranked: csr_array, excluded: csr_array, rules: Rules, k: int) -> tuple[Lists, NDArray]:
    final, origins = fill(ranked, k, rules.caps, rules.popular, excluded)
    return Lists(final, origins == FILLED), origins


def _popular(excluded: csr_array, rules: Rules, k: int) -> Lists:
    lists, _ = _finish(csr_array(excluded.shape), excluded, rules, k)
    return replace(lists, ranked=csr.with_values(lists.ranked, rules.popularity[lists.ranked.indices]))


def _blended(
    found: Candidates,
    excluded: csr_array,
    blend: Blend,
    families: tuple[str, ...],
    shared: Shared[Rules],
    k: int,
) -> Lists:
    rules = shared.value
    scores = csr.scaled(blend.probabilities(found), columns=rules.multipliers)
    ranked, positions = csr.best(scores, rules.caps.depth(k))
    lists, origins = _finish(ranked, excluded, rules, k)
    parts = np.zeros((len(origins), len(families)), np.float32)
    parts[~lists.filled] = blend.parts(found, positions[origins[~lists.filled]])
    return replace(lists, signals=found.signals, parts=parts, families=families)


def _with_reasons(
    graph: Graph, lists: Blocks[Lists], signals: Mapping[Signal, Scores], k: int
) -> Blocks[Lists]:
    pairs = Matrix(lists.map(attrgetter("ranked")), graph.items, k * graph.users.size)
    products = {signal.name: scores for signal, scores in signals.items() if signal.explains}
    terms = [largest_terms(product, pairs) for product in products.values() if isinstance(product, Product)]
    names = list(products)

    def add_reasons(lists: Lists, *largest: tuple[NDArray, NDArray]) -> Lists:
        """In a blend, the reason is the largest term of the signal that added most."""
        inners = np.array([inners for _, inners in largest])
        added = 1 if lists.parts is None else lists.parts[:, [lists.signals.index(name) for name in names]].T
        leading = np.where(inners >= 0, added, -1).argmax(axis=0)
        because = inners[leading, np.arange(len(leading))]
        return replace(lists, because=np.where(lists.filled, -1, because))

    return lists.map(add_reasons, *terms) if terms else lists
