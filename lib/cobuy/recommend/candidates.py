"""The items that a model's signals put forward for each user, with every signal's value for each."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Mask, Product, score_pairs, top_k
from cobuy.graph.history import History
from cobuy.models.signal import Scores, Signal
from cobuy.recommend.blend import Candidates
from cobuy.recommend.fill import Caps, fill


def breadth(settings: Settings) -> float:
    """How many times the usual number of candidates long lists, or caps, call for."""
    return max(1, settings.recommend.k * (3 if settings.rules.max_per else 1) / 40)


def gather_candidates(
    histories: Blocks[History], signals: Mapping[Signal, Scores], mask: Mask, settings: Settings
) -> Blocks[Candidates]:
    """A user with nothing to go on has none."""
    assert mask.excluded is not None
    engine, width = histories.axis.engine, mask.excluded.columns.size
    lengths = histories.map(lambda history: csr.lengths(history.liked().pairs))
    counts = {signal.name: math.ceil(signal.candidates * breadth(settings)) for signal in signals}
    scores = {signal.name: each for signal, each in signals.items()}
    products = {name: each for name, each in scores.items() if isinstance(each, Product)}
    vectors = {name: each.astype(np.float32) for name, each in scores.items() if isinstance(each, np.ndarray)}
    multipliers = np.ones(width) if mask.multipliers is None else mask.multipliers
    leaders = [
        (_falling(vector, multipliers), counts[name]) for name, vector in vectors.items() if counts[name]
    ]
    shared, names = engine.broadcast((vectors, leaders, Caps.none(width))), tuple(scores)

    def union(excluded: csr_array, length: NDArray, *tops: csr_array) -> csr_array:
        _, leaders, no_caps = shared.value
        liked_by_all = [
            fill(csr_array(excluded.shape), k, no_caps, order, excluded)[0] for order, k in leaders
        ]
        joined = csr.union([*tops, *liked_by_all])
        return csr.where(joined, csr.per_entry(joined, length > 0))

    tops = [top_k(product, counts[name], mask).blocks for name, product in products.items() if counts[name]]
    pairs = Matrix(mask.excluded.blocks.map(union, lengths, *tops), mask.excluded.columns, 0)
    sums = {name: score_pairs(product, pairs) for name, product in products.items()}
    sums |= {name: each(pairs) for name, each in scores.items() if callable(each)}
    scored = list(sums)

    def describe(pairs: csr_array, length: NDArray, *sums: NDArray) -> Candidates:
        return Candidates.of(pairs, names, dict(zip(scored, sums, strict=True)), shared.value[0], length)

    return pairs.blocks.map(describe, lengths, *sums.values())


def _falling(logarithms: NDArray, multipliers: NDArray) -> NDArray:
    order = np.argsort(-np.exp(logarithms) * multipliers, kind="stable").astype(np.int32)
    return order[multipliers[order] > 0]
