"""Learns the blend from a split inside a graph: some users' latest items are hidden, and then looked for."""

from dataclasses import replace
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.hashing import hash_fraction
from cobuy.engine.product import Mask
from cobuy.graph import kinds
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.graph.splits import validation_pairs
from cobuy.models import Model
from cobuy.recommend.blend import Blend, Candidates
from cobuy.recommend.candidates import breadth, gather_candidates
from cobuy.recommend.rules import Rules
from cobuy.recommend.training import Example, fit

MOST_USERS = 12_000  # their candidates come to the driver: about 150 MB
FEWEST_USERS = 50
_ONE_VISIT = 6 * 3600  # seconds


def learn_blend(model: Model, graph: Graph, rules: Rules) -> tuple[Blend, int]:
    """The model's blend, and how many users it was fitted on: none for the priors."""
    settings, priors = model.settings, Blend.fixed({signal.name: signal.prior for signal in model.blended})
    if graph.users.size < FEWEST_USERS:
        return priors, 0
    shared = graph.engine.broadcast(rules)
    latest = graph.history.map(History.among, validation_pairs(graph, seed=2, latest=True))
    buyers, others = graph.history.map(_count_users, latest).reduce(np.add)
    if buyers + others < FEWEST_USERS:
        return priors, 0
    # Purchases are what lists are for, so other users only make up the number.
    most = MOST_USERS / breadth(settings)
    rates = most / max(buyers, 1), max(0, (most if not buyers else most / 6) - buyers) / max(others, 1)

    def split(history: History, latest: NDArray, users: NDArray) -> tuple[History, csr_array]:
        fraction = csr.per_entry(history.pairs, hash_fraction(users, seed=1))
        hidden = latest & (fraction < np.where(history.kinds & kinds.PURCHASE, *rates))
        return _before(history, hidden, shared.value), csr.where(history.pairs, hidden)

    sides = graph.history.map(split, latest, graph.user_hashes).persist()
    inner, hidden = graph.with_history(sides.map(itemgetter(0))), sides.map(itemgetter(1))
    query_users = inner.history.map(lambda history, pairs: history.of_users(csr.lengths(pairs) > 0), hidden)
    signals = model.score(inner, model.fit(inner), query_users)
    mask = Mask(inner.per_user(query_users.map(lambda history: shared.value.excluded(history))))
    blocks = (
        gather_candidates(query_users, signals, mask, settings)
        .map(_examples, hidden, graph.user_hashes)
        .collect()
    )
    examples = [
        example for _, example in sorted((each for block in blocks for each in block), key=itemgetter(0))
    ]
    if len(examples) < FEWEST_USERS:
        return priors, 0
    return fit(Blend.fixed({signal.name: signal.prior for signal in signals}), examples), len(examples)


def _count_users(history: History, latest: NDArray) -> NDArray:
    bought = history.kinds & kinds.PURCHASE > 0
    return np.array(
        [np.count_nonzero(csr.lengths(csr.where(history.pairs, latest & each))) for each in (bought, ~bought)]
    )


def _before(history: History, hidden: NDArray, rules: Rules) -> History:
    """Without the hidden pairs, but for a visit to them on an earlier day that would not bar them from a list."""
    repeated = history.pairs.data > 1
    earlier = np.where(
        repeated | (history.kinds & kinds.PURCHASE == 0),
        history.kinds,
        history.kinds & ~np.uint8(kinds.PURCHASE),
    )
    stays = hidden & (earlier > 0) & (history.first_age - history.last_age > _ONE_VISIT)
    stays &= ~rules.excludes(earlier, history.pairs.indices)
    return replace(
        history,
        pairs=csr.with_values(history.pairs, np.maximum(history.pairs.data - stays, 0)),
        kinds=np.where(stays, earlier, history.kinds),
        last_age=np.where(stays, history.first_age, history.last_age),
    ).where(stays | ~hidden)


def _examples(found: Candidates, hidden: csr_array, users: NDArray) -> list[tuple[float, Example]]:
    """One for each user whose candidates include a hidden item, with a random number to order it by."""
    pairs, fraction = found.pairs, hash_fraction(users, seed=3)
    hits = csr.contains(hidden, csr.row_numbers(pairs), pairs.indices)
    rows = {user: slice(*pairs.indptr[user : user + 2]) for user in np.unique(csr.row_numbers(pairs)[hits])}
    return [(fraction[user], (found.inputs[:, row].T.copy(), hits[row].copy())) for user, row in rows.items()]
