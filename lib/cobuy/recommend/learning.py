"""Learns the blend from cuts inside a graph: the model is fitted on what came before, and looks for the rest."""

from operator import attrgetter, itemgetter

import numpy as np
from numpy.typing import NDArray

from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.hashing import hash_fraction
from cobuy.engine.product import Mask
from cobuy.graph.cuts import Cut, choose_cuts
from cobuy.graph.graph import Graph
from cobuy.models import Model
from cobuy.recommend.blend import Blend, Candidates
from cobuy.recommend.candidates import describe, put_forward
from cobuy.recommend.training import Example, fit
from cobuy.spark.steps import concurrently

FEWEST_USERS = 50
_NEW_CANDIDATES = 120  # kept per example, as a sample that stands for all


def learn_blend(model: Model, graph: Graph) -> tuple[Blend, int]:
    """The model's blend, and how many users it was fitted on: none for the priors. No rule changes it."""
    priors = {signal.name: signal.prior for signal in model.blended}
    untaught = Blend.fixed({name: prior for name, prior in priors.items() if prior}), 0
    if graph.users.size < FEWEST_USERS or (chosen := choose_cuts(graph)).users < FEWEST_USERS:
        return untaught
    item_hashes = graph.engine.broadcast(graph.item_hashes)

    def examples_of(cut: Blocks[Cut]) -> list[tuple[tuple[str, ...], list[tuple[float, Example]]]]:
        cut = cut.persist()
        inner, query_users = graph.with_history(cut.map(attrgetter("train"))), cut.map(attrgetter("query"))
        signals = model.score(inner, model.fit(inner), query_users)
        signals = {
            signal: each for signal, each in signals.items() if chosen.is_by_time or not signal.needs_now
        }
        mask = Mask(inner.per_user(query_users.map(attrgetter("pairs"))))
        found = describe(inner, query_users, signals, put_forward(query_users, signals, mask, times=1))
        return found.map(
            lambda found, cut, users: (found.names, _examples(found, cut, users, item_hashes.value)),
            cut,
            graph.user_hashes,
        ).collect()

    by_cut = concurrently(graph.engine.spark, examples_of, chosen.cuts)
    numbered = [
        ((order + place / len(by_cut)) % 1, example)
        for place, blocks in enumerate(by_cut)
        for _, block in blocks
        for order, example in block
    ]
    if len(numbered) < FEWEST_USERS:
        return untaught
    names, examples = by_cut[0][0][0], [example for _, example in sorted(numbered, key=itemgetter(0))]
    return fit(Blend.fixed({name: priors.get(name, 0) for name in names}), examples), len(examples)


def _examples(found: Candidates, cut: Cut, users: NDArray, items: NDArray) -> list[tuple[float, Example]]:
    """One for each user whose candidates include a hit, with a random number to order it by."""
    pairs, rows = found.pairs, csr.row_numbers(found.pairs)
    is_hit = csr.contains(cut.hits, rows, pairs.indices)
    is_sampled = ~is_hit & ~found.is_own
    rates = np.minimum(1, _NEW_CANDIDATES / np.maximum(csr.reduce_rows(pairs, is_sampled.astype(int)), 1))
    rates = np.where(is_sampled, rates[rows], 1)
    keep = hash_fraction(users[rows], items[pairs.indices], seed=4) < rates
    keep &= csr.reduce_rows(pairs, is_hit, np.logical_or)[rows] & (cut.can_repeat | ~found.is_own)
    kept, order = csr.where(pairs, keep), hash_fraction(users, seed=3)
    inputs = np.ascontiguousarray(found.inputs(np.flatnonzero(keep)).T, np.float16)
    columns = inputs, is_hit[keep], ~found.is_own[keep], -np.log(rates[keep], dtype=np.float32)
    return [
        (order[user], Example(*(column[slice(*kept.indptr[user : user + 2])] for column in columns)))
        for user in np.flatnonzero(csr.lengths(kept))
    ]
