"""Signals of a user's own items, of their pace, and of the items' recent and repeated sales."""

from functools import partial
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.graph import kinds
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.hybrid import habits, signals
from cobuy.models.hybrid.recency import later_items
from cobuy.models.model import Matrices
from cobuy.models.signal import PerOwnItem, PerUser, Scores


def fit_habits(graph: Graph) -> Matrix:
    """Items x `habits.ITEM_SUMS`."""
    among = graph.strongest

    def add(total: NDArray, history: History) -> None:
        liked = history.liked()
        csr.add_by_column(total, liked.pairs, habits.Rhythm(liked, among).item_sums())

    sums = graph.history.sum(add, (graph.items.size, len(habits.ITEM_SUMS)))
    return Matrix.of(sums.astype(np.float32), graph.items)


def habit_scores(graph: Graph, fitted: Matrices, liked: Blocks[History]) -> dict[str, Scores]:
    scores: dict[str, Scores] = {}
    comes_back = graph.has_repeats or graph.metadata.kinds & (kinds.CART | kinds.VIEW)
    if comes_back:
        own_inputs = liked.map(lambda history: habits.own_inputs(history, later_items(history)))
        scores |= _each(PerOwnItem, own_inputs, signals.OWN) | _each(
            PerUser, liked.map(habits.user_inputs), signals.USER
        )
    if "habits" not in fitted:
        return scores
    per_item, rhythm = (
        habits.item_inputs(fitted["habits"].whole()),
        liked.map(partial(habits.Rhythm, among=graph.strongest)),
    )
    scores |= per_item | _each(PerUser, rhythm.map(habits.Rhythm.user_inputs), signals.PACE)
    if comes_back:
        gaps = graph.engine.broadcast(np.expm1(per_item["item_gap"]))
        scores |= _each(PerOwnItem, rhythm.map(lambda each: each.own_inputs(gaps.value)), signals.RHYTHM)
    return scores


def _each(
    kind: type[PerOwnItem | PerUser], inputs: Blocks[dict[str, NDArray]], names: tuple[str, ...]
) -> dict[str, Scores]:
    return {name: kind(inputs.map(itemgetter(name))) for name in names}
