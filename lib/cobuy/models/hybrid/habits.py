"""What users do again: how they came back to their own items, and how items are bought again. No Spark here."""

import numpy as np
from numpy.typing import NDArray

from cobuy.engine import csr
from cobuy.engine.matrix import summable
from cobuy.graph import kinds
from cobuy.graph.history import History

_DAY = 86_400
_HALF_LIVES = (2, 7, 28, 112)  # days
ITEM_SUMS = (
    *("buyers", "repeat_buyers", "repeats", "chances", "log_gaps"),
    *(f"{name}_{days}" for name in ("orders", "buyers") for days in _HALF_LIVES),
)


def recency(liked: History) -> NDArray:
    """For each entry, its events, each weighing 0.7 of one a moment later."""
    return np.bincount(liked.events.entries, 0.7 ** liked.events.later(), liked.pairs.nnz)


def later_moments(liked: History) -> NDArray:
    """For each entry, how many of its user's moments came after its last."""
    return liked.events.per_entry(liked.events.later(), liked.pairs.nnz, np.minimum, 1 << 30)


def own_inputs(liked: History, later_items: NDArray) -> dict[str, NDArray]:
    """What any log tells of a user's own items."""
    pairs, moments = liked.pairs, later_moments(liked)
    interest = (1 + pairs.data + (liked.kinds & kinds.CART)) / np.sqrt(1 + later_items)
    events = np.bincount(liked.events.entries, minlength=pairs.nnz)
    return {
        "own": np.log1p(200 * interest / csr.per_entry(pairs, csr.reduce_rows(pairs, interest))),
        "seen": np.ones(pairs.nnz),
        "bought": liked.kinds & kinds.PURCHASE > 0,
        "carted": liked.kinds & kinds.CART > 0,
        "events": np.log(np.maximum(events, 1)),
        "loyalty": events / csr.per_entry(pairs, csr.reduce_rows(pairs, events, np.maximum)),
        "latest": moments == 0,
        "previous": moments == 1,
        "moments_since": np.log1p(moments),
        "recency": np.log1p(recency(liked)),
    }


def user_inputs(liked: History) -> dict[str, NDArray]:
    events, users = liked.events, len(liked.vertices)
    count = np.maximum(np.bincount(events.users, minlength=users), 1)
    return {
        "moments": np.log1p(events.per_user(events.later(), users, np.maximum)),
        "repeat_share": 1 - csr.lengths(liked.pairs) / count,
    }


class Rhythm:
    """A block's orders. An order is a visit with purchases or, in a log without any, with any interest."""

    def __init__(self, liked: History, among: int) -> None:
        self.pairs, (self.lines, self.later) = liked.pairs, liked.events.orders(among)
        lines, entries, users = self.lines, liked.pairs.nnz, len(liked.vertices)
        self.days = lines.ages / _DAY
        self.user_orders = lines.per_user(self.later + 1, users, np.maximum)
        # For each entry:
        self.orders = np.bincount(lines.entries, minlength=entries)
        self.days_since_first = lines.per_entry(self.days, entries, np.maximum, 0)
        self.days_since_last = np.minimum(
            lines.per_entry(self.days, entries, np.minimum, np.inf), self.days_since_first
        )
        self.orders_since_first = lines.per_entry(self.later, entries, np.maximum, 0)
        self.gap = (self.days_since_first - self.days_since_last) / np.maximum(self.orders - 1, 1)

    def shares(self, decay: float) -> NDArray:
        """For each entry, the share of its user's orders that hold it. An order weighs `decay` of the next."""
        total = (1 - decay ** np.maximum(self.user_orders, 1)) / (1 - decay)
        return self._sum(decay**self.later) / csr.per_entry(self.pairs, total)

    def own_inputs(self, item_gaps: NDArray) -> dict[str, NDArray]:
        waited, is_repeated = self.days_since_last + 1, self.orders > 1
        orders_since_last = self.lines.per_entry(self.later, self.pairs.nnz, np.minimum, 1 << 30)
        inputs = {
            **{f"share_{round(100 * d)}": np.log1p(30 * self.shares(d)) for d in (0.6, 0.9, 0.99)},
            "fresh_orders": np.log1p(4 * self._sum(np.exp2(-self.days / 21))),
            "orders": np.log(np.maximum(self.orders, 1)),
            "days_since_last": np.log(waited),
            "days_since_first": np.log1p(self.days_since_first),
            "orders_since_last": np.log1p(orders_since_last),
            "orders_since_first": np.log1p(self.orders_since_first),
            "rate_since_first": self.orders / (self.orders_since_first + 2),
            "repeated": is_repeated,
            "gap": np.log1p(self.gap),
            "overdue": np.log1p(waited / (self.gap + 1)) * is_repeated,
            "overdue_for_item": np.log1p(waited / (item_gaps[self.pairs.indices] + 1)),
        }
        return {name: values * (self.orders > 0) for name, values in inputs.items()}

    def user_inputs(self) -> dict[str, NDArray]:
        users, orders = len(self.user_orders), np.maximum(self.user_orders, 1)
        idle, tenure = (self.lines.per_user(self.days, users, each) for each in (np.minimum, np.maximum))
        return {
            "user_orders": np.log(orders),
            "days_idle": np.log1p(idle),
            "days_per_order": np.log1p(tenure / orders),
            "order_size": np.log1p(np.bincount(self.lines.users, minlength=users) / orders),
        }

    def item_sums(self) -> NDArray:
        """Entries x ITEM_SUMS."""
        is_bought, is_repeated = self.orders > 0, self.orders > 1
        columns = [
            is_bought,
            is_repeated,
            self.orders - is_bought,
            self.orders_since_first,
            np.log1p(self.gap),
            *(self._sum(np.exp2(-self.days / days)) for days in _HALF_LIVES),
            *(np.exp2(-self.days_since_first / days) * is_bought for days in _HALF_LIVES),
        ]
        return summable(np.column_stack(columns))

    def _sum(self, values: NDArray) -> NDArray:
        return np.bincount(self.lines.entries, values, self.pairs.nnz)


def item_inputs(item_sums: NDArray) -> dict[str, NDArray]:
    """From items x ITEM_SUMS. Recent sales count against the usual item's, so that periods compare."""
    sums = dict(zip(ITEM_SUMS, item_sums.astype(np.float64).T, strict=True))
    sold = max(1, np.count_nonzero(sums["buyers"]))
    return {
        "comeback": np.log(0.01 + _smoothed(sums["repeat_buyers"], sums["buyers"], 5)),
        "reorder_rate": np.log(0.002 + _smoothed(sums["repeats"], sums["chances"], 20)),
        "item_gap": _smoothed(sums["log_gaps"], sums["repeat_buyers"], 2),
        **{name: np.log(0.1 + sums[name] * sold / max(sums[name].sum(), 1e-9)) for name in ITEM_SUMS[5:]},
    }


def _smoothed(part: NDArray, whole: NDArray, weight: float) -> NDArray:
    """Each item's ratio, drawn toward that of all items."""
    return (part + weight * part.sum() / max(whole.sum(), 1)) / (whole + weight)
