"""When customers are due to buy their own items again."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.matrix import summable
from cobuy.graph import kinds
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.hybrid.habits import Rhythm


def reorder_odds(history: History) -> csr_array:
    """Without a blend: the share of the user's orders that hold each item, with later orders counting more."""
    bought = history.liked(kinds.PURCHASE)
    rhythm, orders = Rhythm(bought, kinds.PURCHASE), bought.pairs.data
    undated = orders / csr.per_entry(bought.pairs, csr.reduce_rows(bought.pairs, orders, np.maximum) + 1)
    is_dated = csr.per_entry(bought.pairs, rhythm.user_orders > 0)
    return csr.with_values(bought.pairs, np.where(is_dated, rhythm.shares(0.9), undated))


def usual_gaps(graph: Graph) -> NDArray:
    """The days between a customer's orders of each item: a geometric mean, or NaN if nobody came back for it."""

    def add(total: NDArray, history: History) -> None:
        bought = history.liked(kinds.PURCHASE)
        rhythm = Rhythm(bought, kinds.PURCHASE)
        values = np.column_stack([np.log1p(rhythm.gap), rhythm.orders > 1])
        csr.add_by_column(total, bought.pairs, summable(values))

    log_gaps, buyers = graph.history.sum(add, (graph.items.size, 2)).T
    return np.where(buyers > 0, np.expm1(log_gaps / np.maximum(buyers, 1)), np.nan)


def schedule(history: History, ranked: csr_array, item_gaps: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """For each listed item: its orders, and the days before the log's end when it was last bought and is due.

    It is due after the customer's own mean gap or, if they bought it once, after the item's. NaN is unknown.
    """
    bought = history.liked(kinds.PURCHASE)
    rhythm, entries = (
        Rhythm(bought, kinds.PURCHASE),
        csr.find(bought.pairs, csr.row_numbers(ranked), ranked.indices),
    )
    last = np.where(rhythm.orders > 0, rhythm.days_since_last, np.nan)[entries]
    gaps = np.where(rhythm.orders[entries] > 1, rhythm.gap[entries], item_gaps[ranked.indices])
    return bought.pairs.data[entries].astype(np.int32), last, last - gaps
