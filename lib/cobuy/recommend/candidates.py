"""The items that a model's signals put forward for each user, with every signal's value for each."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.blocks import Blocks, together
from cobuy.engine.product import Mask, Product, score_pairs, top_k
from cobuy.graph import kinds
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.signal import PerOwnItem, PerUser, Scores, Signal
from cobuy.recommend.blend import CONTEXT, MEAN, Candidates, Inputs
from cobuy.recommend.fill import Caps, fill


def put_forward(
    histories: Blocks[History], signals: Mapping[Signal, Scores], mask: Mask, times: float
) -> Blocks[csr_array]:
    """All signals' `best_items`."""
    return histories.map(joined, *best_items(histories, signals, mask, times).values())


def joined(history: History, *bests: csr_array) -> csr_array:
    """A user with nothing to go on has no candidates."""
    return csr.of_rows(csr.union(bests), csr.lengths(history.liked().pairs) > 0)


def best_items(
    histories: Blocks[History], signals: Mapping[Signal, Scores], mask: Mask, times: float
) -> dict[str, Blocks[csr_array]]:
    """By signal. Where signals describe a user's own items, only they put those forward."""
    assert mask.excluded is not None
    excluded, width = mask.excluded, mask.excluded.columns.size
    counts = {signal: math.ceil(signal.candidates * times) for signal in signals if signal.candidates}
    multipliers = np.ones(width, np.float32) if mask.multipliers is None else mask.multipliers
    if any(isinstance(signals[signal], PerOwnItem) for signal in counts):
        met = histories.map(lambda history: csr.where(history.pairs, history.kinds != kinds.TOUCH))
        excluded = excluded.map(lambda *blocks: csr.union(blocks), met)
    orders = {
        s.name: _falling(each, multipliers) for s in counts if isinstance(each := signals[s], np.ndarray)
    }
    shared = histories.axis.engine.broadcast((orders, Caps.none(width), multipliers))

    def best_own(history: History, values: NDArray, count: int) -> csr_array:
        pairs = csr.with_values(history.liked().pairs, values)
        return csr.best(csr.where(pairs, (values > 0) & (shared.value[2][pairs.indices] > 0)), count)[0]

    def leaders(excluded: csr_array, name: str, count: int) -> csr_array:
        orders, no_caps, _ = shared.value
        return fill(csr_array(excluded.shape), count, no_caps, orders[name], excluded)[0]

    bests = {}
    for signal, count in counts.items():
        match scores := signals[signal]:
            case Product():
                bests[signal.name] = top_k(scores, count, Mask(excluded, mask.multipliers)).blocks
            case PerOwnItem():
                bests[signal.name] = histories.map(partial(best_own, count=count), scores.values)
            case np.ndarray():
                bests[signal.name] = excluded.blocks.map(partial(leaders, name=signal.name, count=count))
    return bests


def describe(
    graph: Graph,
    histories: Blocks[History],
    signals: Mapping[Signal, Scores],
    usual: Blocks[csr_array],
    asked: Sequence[Blocks[csr_array]] = (),
) -> Blocks[Candidates]:
    """The usual candidates and any others, with their inputs. A user with nothing to go on has none."""
    scores = {signal.name: each for signal, each in signals.items()}
    pairs = graph.per_user(usual.map(_with_others, *asked) if asked else usual)
    sums = {
        name: score_pairs(each, pairs) if isinstance(each, Product) else each(pairs)
        for name, each in scores.items()
        if isinstance(each, Product) or callable(each)
    }
    per_item = graph.engine.broadcast(
        Inputs.of({name: each for name, each in scores.items() if isinstance(each, np.ndarray)})
    )

    def named(blocks: Mapping[str, Blocks[NDArray]]) -> Blocks[dict[str, NDArray]]:
        names = list(blocks)
        return together(histories, *blocks.values()).map(lambda all: dict(zip(names, all[1:], strict=True)))

    def of_kind(kind: type[PerOwnItem | PerUser]) -> Blocks[dict[str, NDArray]]:
        return named({name: each.values for name, each in scores.items() if isinstance(each, kind)})

    return pairs.blocks.map(
        lambda *blocks: _candidates(per_item.value, *blocks),
        histories,
        named(sums),
        of_kind(PerOwnItem),
        of_kind(PerUser),
    )


def _with_others(usual: csr_array, *others: csr_array) -> csr_array:
    return csr.at(usual, csr.of_rows(csr.union([usual, *others]), csr.lengths(usual) > 0))


def _candidates(
    per_item: Inputs,
    pairs: csr_array,
    history: History,
    sums: dict[str, NDArray],
    per_own_item: dict[str, NDArray],
    per_user: dict[str, NDArray],
) -> Candidates:
    """A product's sum counts by its ratio to the mean over the user's usual candidates that are new to them."""
    liked, users = history.liked().pairs, csr.row_numbers(pairs)
    entries = csr.find(liked, users, pairs.indices)
    is_typical = (pairs.data > 0) & (entries < 0)
    places = np.flatnonzero(is_typical)
    typical, ratios, means = csr.where(pairs, is_typical), np.empty((len(sums), pairs.nnz), np.float32), []
    for row, values in zip(ratios, sums.values(), strict=True):
        np.maximum(values, 0, out=row)
        means.append(csr.row_means(typical, row.take(places)))
        row /= csr.per_entry(pairs, means[-1] + np.float32(1e-20))
        row += 1  # NumPy's log is several times as fast as its log1p
        np.log(np.minimum(row, 1000, out=row), out=row)
    context = np.log(np.maximum(csr.lengths(liked), 1)), np.log(means[0] + 1e-3)
    per_user = per_user | {
        name + MEAN: np.log(mean + 1e-4) for name, mean in list(zip(sums, means, strict=True))[1:]
    }
    groups = (
        Inputs(tuple(sums), ratios),
        Inputs(per_item.names, per_item.values, pairs.indices),
        Inputs.of({name: np.append(values, 0) for name, values in per_own_item.items()}, entries),
        Inputs.of(per_user | dict(zip(CONTEXT, context, strict=True)), users),
    )
    return Candidates(pairs, entries >= 0, groups)


def _falling(logarithms: NDArray, multipliers: NDArray) -> NDArray:
    order = np.argsort(-np.exp(logarithms) * multipliers, kind="stable").astype(np.int32)
    return order[multipliers[order] > 0]
