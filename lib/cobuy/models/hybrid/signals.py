"""Every signal that `hybrid` can have. docs/models.md defines them."""

from cobuy.models.signal import Signal

OWN = (
    "own",
    "seen",
    "bought",
    "carted",
    "events",
    "loyalty",
    "latest",
    "previous",
    "moments_since",
    "recency",
)
RHYTHM = (
    *("share_90", "share_60", "share_99", "fresh_orders", "orders", "rate_since_first", "repeated"),
    *("days_since_last", "days_since_first", "orders_since_last", "orders_since_first"),
    *("gap", "overdue", "overdue_for_item"),
)
USER = ("moments", "repeat_share")
PACE = ("user_orders", "days_idle", "days_per_order", "order_size")
_DEMAND = tuple(f"{name}_{days}" for name in ("orders", "buyers") for days in (2, 7, 28, 112))

SIGNALS = (
    Signal(name="ease", family="similar items", candidates=60, prior=0.15, explains=True),
    Signal(name="peak", family="similar items", prior=0.35),
    Signal(name="hop", family="similar items", candidates=60, prior=0.5),
    Signal(name="users", family="similar customers", candidates=30, prior=0.15),
    Signal(name="peers", family="similar customers"),
    Signal(name="factors", family="taste", prior=0.3),
    Signal(name="gnn", family="taste", candidates=40, prior=0.5),
    Signal(name="near", family="recent activity", candidates=40, prior=0.3, explains=True),
    Signal(name="after", family="recent activity", candidates=40, prior=0.45),
    Signal(name="latest_after", family="recent activity"),
    Signal(name="latest_near", family="recent activity"),
    Signal(name="lately_near", family="recent activity"),
    Signal(name="lately_hop", family="recent activity"),
    Signal(name="purchases", family="recent activity", candidates=40, prior=0.75),
    Signal(name="carts", family="recent activity", prior=0.4),
    Signal(name="views", family="recent activity", prior=0.3),
    Signal(name="content", family="content", candidates=30, prior=0.3, explains=True),
    Signal(name="profile", family="content", prior=0.1),
    Signal(name="degree", family="popularity", candidates=30, prior=0.1),
    Signal(name="trend", family="popularity", candidates=30, prior=0.55),
    Signal(name="explained", family="popularity"),
    *(Signal(name=name, family="popularity", needs_now=True) for name in _DEMAND),
    Signal(name="own", family="own history", candidates=60, prior=0.25),
    *(Signal(name=name, family="own history") for name in OWN[1:]),
    Signal(name="share_90", family="buying rhythm", candidates=120, prior=0.5, needs_now=True),
    *(Signal(name=name, family="buying rhythm", needs_now=True) for name in RHYTHM[1:]),
    *(Signal(name=name, family="popularity") for name in ("comeback", "reorder_rate", "item_gap")),
    *(Signal(name=name) for name in USER),
    *(Signal(name=name, needs_now=True) for name in PACE),
)

# A matrix that is named like a signal is not fitted without it, so all that use it go with it.
OPTIONAL = (
    frozenset({"lately_hop"}),
    frozenset({"users", "peers"}),
    frozenset({"near", "latest_near", "lately_near", "lately_hop", "purchases", "carts", "views"}),
    frozenset({"after", "latest_after"}),
    frozenset({"hop"}),
    frozenset({"factors"}),
)
