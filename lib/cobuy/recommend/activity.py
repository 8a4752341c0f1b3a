"""How many items each customer is likely to buy next, which makes their scores compare."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.hashing import hash_fraction
from cobuy.graph.cuts import in_period, latest_periods
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.recommend.learning import FEWEST_USERS

_MOST_USERS = 100_000
_HALF_LIVES = (0.5, 2, 8)  # in periods


def expected_items(graph: Graph) -> Blocks[NDArray]:
    """A Poisson regression on the log's latest periods. A log that cannot teach one gives each user's items."""
    periods, among = latest_periods(graph), graph.strongest
    rate = _MOST_USERS / max(graph.users.size, 1)

    def examples(history: History, hashes: NDArray) -> NDArray:
        rows, is_sampled = [], hash_fraction(hashes, seed=5) < rate
        for period in periods:
            cut = in_period(history, hashes, period, among, rate=1)
            inputs, is_known = (
                _inputs(cut.train, among, len(periods[0])),
                csr.lengths(cut.train.liked().pairs) > 0,
            )
            rows.append(np.column_stack([csr.lengths(cut.hits), inputs])[is_known & is_sampled])
        return np.concatenate(rows)

    rows = (
        np.concatenate(graph.history.map(examples, graph.user_hashes).collect())
        if periods
        else np.zeros((0, 1))
    )
    if np.count_nonzero(rows[:, 0]) < FEWEST_USERS:
        return graph.history.map(lambda history: csr.lengths(history.liked().pairs))
    weights = _poisson_weights(rows[:, 1:], rows[:, 0])
    return graph.history.map(partial(_inputs, among=among, period=len(periods[0]))).map(
        lambda x: np.exp(x @ weights)
    )


def _inputs(history: History, among: int, period: int) -> NDArray:
    """Users x (one, then decayed counts of their orders, their lines, and all their events)."""
    events, users = history.events, len(history.vertices)
    lines, later = events.orders(among)
    orders = lines.where(np.unique(lines.users.astype(np.int64) << 32 | later, return_index=True)[1])
    counts = (
        each.per_user(np.exp2(-each.ages / (half_life * period)), users)
        for each in (orders, lines, events)
        for half_life in _HALF_LIVES
    )
    return np.column_stack([np.ones(users), *map(np.log1p, counts)])


def _poisson_weights(inputs: NDArray, counts: NDArray) -> NDArray:
    def loss(weights: NDArray) -> tuple[float, NDArray]:
        logs = np.minimum(inputs @ weights, 20)
        ridge = 10 * np.append(0, weights[1:])
        return (np.exp(logs) - counts * logs).sum() + ridge @ weights / 2, (
            np.exp(logs) - counts
        ) @ inputs + ridge

    return minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x
