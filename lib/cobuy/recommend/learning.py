"""Learns the blend from cuts inside a graph: the model is fitted on what came before, and looks for the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter, itemgetter

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.hashing import hash_fraction
from cobuy.engine.product import Mask
from cobuy.graph.cuts import Cut, choose_cuts
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models import Model
from cobuy.models.signal import Scores, Signal
from cobuy.recommend.blend import Blend, Candidates
from cobuy.recommend.candidates import best_items, describe, joined
from cobuy.recommend.pruning import useless_signals
from cobuy.recommend.training import Example, Trainer
from cobuy.spark.steps import concurrently

FEWEST_USERS = 50
PRUNED_FROM = 100_000  # users. With fewer, finding the useless signals takes longer than computing them.
_ENOUGH_TO_PRUNE = 3000  # examples
_NEW_CANDIDATES = 120  # kept per example, as a sample that stands for all


@dataclass(frozen=True)
class _Lesson:
    """A model's signals for the users of one cut, fitted on what came before it."""

    graph: Graph
    cut: Blocks[Cut]
    query_users: Blocks[History]
    signals: Mapping[Signal, Scores]

    @classmethod
    def of(cls, model: Model, graph: Graph, cut: Blocks[Cut]) -> "_Lesson":
        cut = cut.persist()
        inner, query_users = graph.with_history(cut.map(attrgetter("train"))), cut.map(attrgetter("query"))
        return cls(inner, cut, query_users, model.score(inner, model.fit(inner), query_users))

    def examples(
        self, skipped: frozenset[str], finders: list[str]
    ) -> tuple[tuple[str, ...], list[tuple[float, Example]]]:
        """The inputs' names, and the examples. `finders` names the bits of `Example.found_by`."""
        graph, query_users = self.graph, self.query_users
        signals = {signal: each for signal, each in self.signals.items() if signal.name not in skipped}
        mask = Mask(graph.per_user(query_users.map(attrgetter("pairs"))))
        bests = best_items(query_users, signals, mask, times=1)
        found = describe(graph, query_users, signals, query_users.map(joined, *bests.values()))
        bits = [finders.index(name) for name in bests]
        blocks = found.map(
            lambda found, *more: (found.names, _examples(bits, found, *more)),
            self.cut,
            graph.user_hashes,
            graph.users.each(graph.item_hashes),
            *bests.values(),
        ).collect()
        return blocks[0][0], [each for _, block in blocks for each in block]


def learn_blend(model: Model, graph: Graph) -> tuple[Blend, int]:
    """The model's blend, and how many users it was fitted on: none for the priors. No rule changes it."""
    priors, spark = {signal.name: signal.prior for signal in model.blended}, graph.engine.spark
    untaught = Blend.fixed({name: prior for name, prior in priors.items() if prior}), 0
    if graph.users.size < FEWEST_USERS or (chosen := choose_cuts(graph)).users < FEWEST_USERS:
        return untaught
    if not chosen.is_by_time:
        model = replace(model, skipped=frozenset(each.name for each in model.blended if each.needs_now))
    lessons = concurrently(spark, partial(_Lesson.of, model, graph), chosen.cuts)
    finders = [signal.name for signal in model.blended if signal.candidates]

    def examples_without(skipped: frozenset[str]) -> tuple[Blend, list[Example]]:
        by_cut = concurrently(spark, lambda lesson: lesson.examples(skipped, finders), lessons)
        numbered = [
            ((order + place / len(by_cut)) % 1, example)
            for place, (_, examples) in enumerate(by_cut)
            for order, example in examples
        ]
        start = Blend.fixed({name: priors.get(name, 0) for name in by_cut[0][0]})
        return start, [example for _, example in sorted(numbered, key=itemgetter(0))]

    start, examples = examples_without(model.skipped)
    is_large = graph.users.size >= PRUNED_FROM and len(examples) >= _ENOUGH_TO_PRUNE
    if is_large and (useless := useless_signals(Trainer(start, examples), finders, model.optional)):
        # An input is relative to the user's other candidates, which have now changed.
        start, examples = examples_without(model.skipped | useless)
    if len(examples) < FEWEST_USERS:
        return untaught
    return replace(Trainer(start, examples).fit(), sampled=min(1, chosen.rate)), len(examples)


def _examples(
    bits: list[int], found: Candidates, cut: Cut, users: NDArray, items: NDArray, *bests: csr_array
) -> list[tuple[float, Example]]:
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
    hits = csr.where(kept, is_hit[keep])
    found_by = np.zeros(hits.nnz, int)
    for bit, best in zip(bits, bests, strict=True):
        found_by |= csr.at(csr.union([best]), hits).data.astype(int) << bit

    def example(user: int) -> Example:
        own, own_hits = (slice(*block.indptr[user : user + 2]) for block in (kept, hits))
        return Example._make([*(column[own] for column in columns), found_by[own_hits]])

    return [(order[user], example(user)) for user in np.flatnonzero(csr.lengths(kept)).tolist()]
