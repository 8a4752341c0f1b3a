"""Questions that a log can put to itself: what some users did before a cut, and what they did next."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.hashing import hash_fraction
from cobuy.graph import kinds
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.graph.timeline import ONE_VISIT, UNKNOWN_AGE

_SHARE = 0.1  # of the events: a period, or the part of a history that is hidden
_PERIODS = 3
_ENOUGH_USERS = 3000
# Their examples come to the driver, within Spark's limit on results. One by time has twice the inputs.
_MOST_USERS, _MOST_BY_TIME = 24_000, 12_000
_STEPS_PER_DOUBLING = 64  # in the histogram of ages


@dataclass(frozen=True)
class Cut:
    """One block of users. Only those who are asked about have rows in `query` and `hits`."""

    train: History
    query: History
    hits: csr_array
    can_repeat: bool = True  # whether a hit may be an item of the query


@dataclass(frozen=True)
class Cuts:
    cuts: list[Blocks[Cut]]
    users: int  # how many could be asked about
    rate: float  # of the sample of them that is
    is_by_time: bool  # whether a query's ages count from its cut, as a run's do from the log's end


def choose_cuts(graph: Graph) -> Cuts:
    """By time where customers come back, within the latest sessions where they do not, and else per user."""
    history, hashes, among = graph.history, graph.user_hashes, graph.strongest
    periods = latest_periods(graph)
    counts = history.map(partial(_count_users, periods=periods, among=among)).reduce(np.add)
    (buyers, others), (newcomers, returning) = counts[:2].tolist(), counts[2:].reshape(2, -1).tolist()

    customers_come_back = sum(returning) >= max(1, min(_ENOUGH_USERS, (buyers or others) / 2))
    if customers_come_back:
        needed = 1 + int(np.searchsorted(np.cumsum(returning), _ENOUGH_USERS))
        users = sum(returning[:needed])
        by_time = partial(in_period, among=among, rate=(rate := _MOST_BY_TIME / users))
        cuts = [history.map(partial(by_time, period=period), hashes) for period in periods[:needed]]
        return Cuts(cuts, users, rate, is_by_time=True)
    if among != kinds.PURCHASE and periods and newcomers[0] >= _ENOUGH_USERS:
        last = 1 if newcomers[0] < _MOST_USERS and periods[1:] else 0
        cut = partial(in_sessions, now=periods[last].stop, rate=(rate := _MOST_USERS / newcomers[last]))
        return Cuts([history.map(cut, hashes)], newcomers[last], rate, is_by_time=False)
    # Purchases are what lists are for, so other users only make up the number.
    wanted = _MOST_USERS / 6 if buyers else _MOST_USERS
    rates = _MOST_USERS / max(buyers, 1), max(0, wanted - buyers) / max(others, 1)
    cut, items = partial(per_user, rates=rates), graph.users.each(graph.item_hashes)
    folds = range(min(_PERIODS, -(-_ENOUGH_USERS // max(buyers + others, 1))))
    cuts = [history.map(partial(cut, fold=fold), hashes, items) for fold in folds]
    return Cuts(cuts, buyers + others, max(rates) if buyers else rates[1], is_by_time=False)


def is_sampled(hashes: NDArray, rate: float | NDArray) -> NDArray:
    """The users whom a cut may ask about."""
    return hash_fraction(hashes, seed=1) < rate


def latest_periods(graph: Graph) -> list[range]:
    """Ranges of ages that each hold a tenth of the events. Each stops at the age of the event before it."""
    if not graph.has_times:
        return []
    among, size = graph.strongest, 32 * _STEPS_PER_DOUBLING

    def histogram(history: History) -> tuple[NDArray, NDArray]:
        events = history.events
        ages = events.ages[(events.kinds & among > 0) & (events.ages != UNKNOWN_AGE)]
        steps, youngest = (np.log2(ages + 1.0) * _STEPS_PER_DOUBLING).astype(int), np.full(size, UNKNOWN_AGE)
        np.minimum.at(youngest, steps, ages.astype(youngest.dtype))
        return np.bincount(steps, minlength=size), youngest

    counts, youngest = graph.history.map(histogram).reduce(lambda a, b: (a[0] + b[0], np.minimum(a[1], b[1])))
    periods, start, held = list[range](), 0, 0
    for count, age in zip(counts[counts > 0].tolist(), youngest[counts > 0].tolist(), strict=True):
        if held >= _SHARE * counts.sum():
            periods.append(range(start, age))
            start, held = age, 0
        held += count
    return periods[:_PERIODS]


def in_period(history: History, hashes: NDArray, period: range, among: int, rate: float) -> Cut:
    """What users did within a period, from all that came before it."""
    events = history.events
    is_asked = _returns_in(history, period, among) & is_sampled(hashes, rate)
    is_hidden = events.ages < period.stop
    is_hit = is_hidden & (events.ages >= period.start) & (events.kinds & among > 0) & is_asked[events.users]
    train = history.without(is_hidden, now=period.stop)
    return Cut(train, train.of_users(is_asked), history.pairs_of(is_hit))


def in_sessions(history: History, hashes: NDArray, now: int, rate: float) -> Cut:
    """A random prefix of each new session, and its next click. Like a live one, it is no part of the fit."""
    events, later = history.events, history.events.later()
    moments = _per_row(history, later, np.maximum) + 1
    is_asked = _is_newcomer(history, now) & is_sampled(hashes, rate)
    answer = (hash_fraction(hashes, seed=2) * (moments - 1)).astype(int)[events.users]
    return Cut(
        history.without(events.ages < now, now),
        history.without(later <= answer).of_users(is_asked),
        history.pairs_of((later == answer) & is_asked[events.users]),
    )


def per_user(history: History, hashes: NDArray, items: NDArray, rates: tuple[float, float], fold: int) -> Cut:
    """The latest tenth of each user's events of their strongest kind, or a seeded tenth without times.

    Later folds, which a small log needs, hide seeded items whole.
    """
    events, count = history.events, history.pairs.nnz
    strongest = _strongest_kinds(history)
    is_asked = is_sampled(hashes, np.where(strongest == kinds.PURCHASE, *rates))
    eligible = np.flatnonzero((events.kinds == strongest[events.users]) & is_asked[events.users])
    chosen = events.where(eligible)
    by_user = csr.from_rows(chosen.users, chosen.entries, 1, (len(hashes), count))
    nth = csr.places(by_user) - csr.ranks(by_user, chosen.entries)  # tells an item's untimed events apart
    salts = items[history.pairs.indices[chosen.entries]] + nth.astype(np.uint32)
    draws = hash_fraction(hashes[chosen.users], salts, seed=10 + fold)
    is_drawn = (chosen.ages == UNKNOWN_AGE) | (fold > 0)
    order = np.where(is_drawn, UNKNOWN_AGE + (draws * 2**31).astype(np.int64), chosen.ages)
    is_hit = np.zeros(len(events.ages), bool)
    is_hit[eligible] = csr.ranks(by_user, order) < np.maximum(1, _SHARE * csr.lengths(by_user))[chosen.users]

    # The views and carts that led up to a hidden purchase would give it away.
    since = events.per_entry(np.where(is_hit, events.ages, -ONE_VISIT - 1), count, np.maximum, -ONE_VISIT - 1)
    leads_up = (events.kinds != strongest[events.users]) & (events.ages - ONE_VISIT <= since[events.entries])
    if fold:
        leads_up = since[events.entries] >= 0
    is_asked &= _per_row(history, ~(is_hit | leads_up), np.logical_or)
    train = history.without((is_hit | leads_up) & is_asked[events.users])
    return Cut(train, train.of_users(is_asked), history.pairs_of(is_hit & is_asked[events.users]), not fold)


def _count_users(history: History, periods: list[range], among: int) -> NDArray:
    """Buyers and others with several events, the newcomers since each period began, and its returning users."""
    has_several = np.bincount(history.events.users, minlength=len(history.vertices)) > 1
    is_buyer = _strongest_kinds(history) == kinds.PURCHASE
    newcomers = (_is_newcomer(history, period.stop) for period in periods)
    returning = (_returns_in(history, period, among) for period in periods)
    return np.sum([has_several & is_buyer, has_several & ~is_buyer, *newcomers, *returning], axis=1)


def _returns_in(history: History, period: range, among: int) -> NDArray:
    events = history.events
    is_inside = (events.ages >= period.start) & (events.ages < period.stop) & (events.kinds & among > 0)
    is_known = _per_row(history, events.ages, np.maximum) >= period.stop
    return _per_row(history, is_inside, np.logical_or) & is_known


def _is_newcomer(history: History, now: int) -> NDArray:
    oldest, latest = (_per_row(history, history.events.ages, each) for each in (np.maximum, np.minimum))
    return (latest < oldest) & (oldest < now)


def _strongest_kinds(history: History) -> NDArray:
    return _per_row(history, history.events.kinds, np.minimum)


def _per_row(history: History, values: NDArray, operation: np.ufunc) -> NDArray:
    return history.events.per_user(values, len(history.vertices), operation)
