"""Which events are held out for evaluation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cobuy.config.modeling import EvaluateSettings
from cobuy.errors import CobuyError
from cobuy.graph.events import GUEST, Events
from cobuy.graph.hashing import hash_fraction, hash_keys
from cobuy.graph.log import Log
from cobuy.graph.netting import LATEST, run_starts
from cobuy.graph.timeline import DAY, NO_TIME, from_micros

_BINS = 1 << 16

Sides = tuple[NDArray, NDArray]  # which events may be learned from, and which are asked for


@dataclass(frozen=True)
class Split:
    description: str
    sides: Callable[[Events], Sides]


def choose_split(log: Log, settings: EvaluateSettings) -> Split:
    wanted = log.wanted
    if log.has_test:
        return Split("the test events", lambda events: (~events.is_test, events.is_test))
    if settings.split in ("time", "last") and not log.days:
        raise CobuyError(
            f"evaluate.split={settings.split} needs times, and the events have none. Use random."
        )
    cutoff = _cutoff(log, settings.share, wanted) if log.days and settings.split in ("auto", "time") else None
    if cutoff is not None:
        description = f"events from {from_micros(cutoff):%Y-%m-%d %H:%M} UTC on"
        return Split(description, lambda events: (events.time < cutoff, events.time >= cutoff))
    if settings.split == "time":
        raise CobuyError("evaluate.split=time needs events at different times. Use random.")
    hashes = log.blocks.axis.engine.broadcast(hash_keys(log.products))
    description = (
        "each user's last item"
        if settings.split == "last"
        else f"a seeded {settings.share:.0%} of each user's items"
    )
    return Split(description, lambda events: _per_user(events, hashes.value, settings, wanted))


def _cutoff(log: Log, share: float, wanted: int) -> int | None:
    """The time after which about `share` of the wanted events lie, if they are not all at one time."""
    start = min(log.days) * DAY
    step = -(-((max(log.days) + 1) * DAY - start) // _BINS)

    def histogram(events: Events) -> NDArray:
        times = events.time[(events.kind & wanted > 0) & (events.time != NO_TIME) & (events.user != GUEST)]
        return np.bincount((times - start) // step, minlength=_BINS)

    counts = log.blocks.map(histogram).reduce(np.add)
    bins = np.flatnonzero(counts)
    if len(bins) < 2:
        return None
    before = counts[bins].cumsum()[:-1] / counts.sum()
    return int(start + step * bins[1 + np.abs(before - (1 - share)).argmin()])


def _per_user(events: Events, item_hashes: NDArray, settings: EvaluateSettings, wanted: int) -> Sides:
    """Hold out some of each user's items, never all, with every event on them."""
    asked = events.where((events.kind & wanted > 0) & (events.user != GUEST))
    order = np.lexsort((asked.time, asked.pair))
    firsts = order[run_starts(asked.pair[order])]
    user, item, time = asked.user[firsts], asked.item[firsts], asked.time[firsts]
    luck = hash_fraction(hash_keys(events.users)[user], item_hashes[item], settings.seed)
    is_last = settings.split == "last"
    order = np.lexsort((luck, time, user) if is_last else (luck, user))
    sizes = np.bincount(user)
    from_end = sizes.cumsum()[user[order]] - np.arange(len(order))
    quota = np.minimum(1 if is_last else np.maximum(1, np.round(settings.share * sizes)), sizes - 1)
    chosen = order[from_end <= quota[user[order]]]
    held = np.isin(events.pair, asked.pair[firsts[chosen]])
    horizon = np.full(len(events.users) + 1, LATEST)  # the last place is for guests
    if is_last:
        horizon[user[chosen]] = time[chosen]
    return ~held & (events.time <= horizon[events.user]), held
