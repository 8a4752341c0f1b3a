"""What the events' times add: which items follow which, and which are rising."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.matrix import Matrix, summable
from cobuy.engine.panel import Measure
from cobuy.engine.product import Mask, Product, top_k
from cobuy.graph.graph import Graph
from cobuy.graph.hashing import chance
from cobuy.graph.history import UNKNOWN_AGE, History

_LATEST_ITEMS = 500  # of each user, for the sequences
_STEPS_PER_DOUBLING = 8  # in the histogram of ages


def later_items(history: History) -> NDArray:
    """For each entry, how many of the user's items came strictly later."""
    return csr.ranks(history.pairs, history.last_age)


def fit_sequences(graph: Graph, degrees: NDArray) -> dict[str, Matrix]:
    """Items x items: what comes soon `after` an item in users' histories, and what comes `near` it."""
    item_hashes, scale = graph.engine.share(graph.item_hashes), np.maximum(degrees, 1) ** -0.5

    def in_sequence(history: History, users: NDArray) -> csr_array:
        liked = history.liked()
        # Chance orders the items of one moment, where their ids would make up a pattern.
        luck = chance(csr.per_entry(liked.pairs, users), item_hashes.value[liked.pairs.indices])
        later = csr.ranks(
            liked.pairs, liked.last_age.astype(np.int64) << 11 | (luck * 2**11).astype(np.int64)
        )
        timed = (later < _LATEST_ITEMS) & (liked.last_age != UNKNOWN_AGE)
        return csr.where(csr.with_values(liked.pairs, _LATEST_ITEMS + 1 - later), timed)

    places = graph.per_user(graph.history.map(in_sequence, graph.user_hashes).keep())

    def neighbors(measure: Measure, k: int) -> Matrix:
        found = top_k(Product(places.T, places, measure), k, Mask.off_diagonal(places.T, scale))
        return found.map(lambda block, span: csr.scaled(block, rows=scale[span]), graph.items.ranges())

    return {"after": neighbors(Measure("after"), 100), "near": neighbors(Measure("near"), 200)}


def fit_trend(graph: Graph) -> NDArray:
    """Each item's users, halved in weight for every half-life since they met it.

    The half-life is the age of the latest twentieth of the pairs, so that it follows the log's own pace.
    """

    def histogram(history: History) -> NDArray:
        ages = history.liked().first_age
        steps = np.log2(ages[ages != UNKNOWN_AGE] + 1.0) * _STEPS_PER_DOUBLING
        return np.bincount(np.ceil(steps).astype(int), minlength=32 * _STEPS_PER_DOUBLING)

    counts = graph.history.map(histogram).reduce(np.add).cumsum()
    half_life = 2 ** (np.argmax((counts >= 0.05 * counts[-1]) & (counts > counts[0])) / _STEPS_PER_DOUBLING)

    def weigh(history: History) -> csr_array:
        liked = history.liked()
        return csr.with_values(liked.pairs, summable(np.exp2(-liked.first_age / half_life)))

    return graph.per_user(graph.history.map(weigh)).column_sums()
