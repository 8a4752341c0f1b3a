"""What the events' times add: which items follow which, and which are rising."""

from operator import itemgetter

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.kernels.sparse import WIDEST_GAP
from cobuy.engine.matrix import Matrix, summable
from cobuy.engine.panel import Measure
from cobuy.engine.product import Mask, Product
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.graph.timeline import UNKNOWN_AGE
from cobuy.models.neighbors import supported_neighbors

_NEIGHBORS = {Measure("after"): 100, Measure("near"): 200}
_STRETCH = 64  # items
_LARGEST_MOMENT = 256  # items. More say nothing of any two, and would cost their square.
_STEPS_PER_DOUBLING = 8  # in the histogram of ages


def later_items(history: History) -> NDArray:
    """For each entry, how many of the user's items came strictly later."""
    return csr.ranks(history.pairs, history.last_age)


def fit_sequences(graph: Graph, degrees: NDArray, skipped: frozenset[str]) -> dict[str, Matrix]:
    """Items x items: what comes soon `after` an item in users' histories, and what comes `near` it."""
    if not (wanted := {measure: k for measure, k in _NEIGHBORS.items() if measure.name not in skipped}):
        return {}
    scale = np.maximum(degrees, 1) ** -0.5

    def in_sequence(history: History) -> tuple[csr_array, csr_array]:
        liked = history.where(history.is_liked & (history.last_age != UNKNOWN_AGE))
        liked = liked.where(_moment_sizes(liked) <= _LARGEST_MOMENT)
        # The items of one moment have no order, so they share its middle place.
        sizes = _moment_sizes(liked)
        return _stretches(liked.pairs, later_items(liked) + (sizes - 1) // 2, np.log(sizes) / sizes * 2)

    cut = graph.history.map(in_sequence).persist()
    rows, entries = np.transpose(cut.map(lambda both: (both[1].shape[0], both[1].nnz)).collect())
    stretches = Blocks(graph.engine.axis_of(rows), source=cut.source)
    own, around = (
        Matrix(stretches.map(itemgetter(side)), graph.items, int(entries.sum())) for side in (0, 1)
    )

    def neighbors(measure: Measure, k: int) -> Matrix:
        found = supported_neighbors(
            Product(own.T, around, measure), k, Mask.off_diagonal(own.T, scale), degrees
        )
        return found.map(csr.scaled, Matrix.of(scale[:, None], graph.items).blocks.map(np.ravel))

    return {measure.name: neighbors(measure, k) for measure, k in wanted.items()}


def _moment_sizes(history: History) -> NDArray:
    """For each entry, how many of the user's items share its time."""
    earlier = csr.ranks(history.pairs, UNKNOWN_AGE - history.last_age)
    return csr.per_entry(history.pairs, csr.lengths(history.pairs)) - earlier - later_items(history)


def _stretches(pairs: csr_array, later: NDArray, closeness: NDArray) -> tuple[csr_array, csr_array]:
    """Histories cut into stretches, one to a row, with places as values: bare, and with their margins.

    Only near items make a pair, so this keeps a long history's cost linear in its length.
    A place's fraction is the `closeness` of the items that share it.
    """
    counts = -(-csr.lengths(pairs) // _STRETCH)
    first, last = (csr.per_entry(pairs, each) for each in (counts.cumsum() - counts, counts - 1))

    def rows(stretch: NDArray, keep: NDArray) -> csr_array:
        places = (stretch + 1) * _STRETCH + WIDEST_GAP + 1 - later + closeness
        entries = places[keep], ((first + stretch)[keep], pairs.indices[keep])
        return csr.typed(csr_array(entries, (counts.sum(), pairs.shape[1])))

    stretch, offset = np.divmod(later, _STRETCH)
    own = rows(stretch, np.ones(len(later), bool))
    newer = rows(stretch - 1, (offset < WIDEST_GAP) & (stretch > 0))
    older = rows(stretch + 1, (offset >= _STRETCH - WIDEST_GAP) & (stretch < last))
    return own, csr.typed(own + newer + older)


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
