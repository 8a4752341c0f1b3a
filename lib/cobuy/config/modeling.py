"""Settings for the graph, the models, the lists and their evaluation."""

import re
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from cobuy.config.placements import Exclusion
from cobuy.config.section import Section

Measure = Literal["jaccard", "cosine", "dice", "count"]


class GraphSettings(Section):
    window_days: PositiveFloat | None = None
    """Use only the events of this many days before the as-of time, or before the log's end."""
    exclude_items: list[re.Pattern[str]] = Field(default=[])
    """Regular expressions for ids that are not products. Each must match a whole id."""
    merge_case: bool | None = None
    """True makes all item ids that differ only in case one item, in upper case, and false none.

    By default those with the same title are one item, spelled as the one that sold most.
    """
    parent_column: str | None = None
    """The catalog column that names a variant's parent product. Variants are folded into it."""
    rating_scale: tuple[float, float] | None = None
    """The lowest and highest rating. By default 1 (or less, if seen) to 5, 10 or 100."""
    max_items_per_user: PositiveInt = 10_000
    """A user with more items counts as a crawler: they count in no model or statistic, and get popular items."""
    max_basket_items: PositiveInt = 2000
    """A basket with more items, such as a stock-take, says nothing of what is bought together."""


class ModelSettings(Section):
    name: str = "hybrid"
    """The recommender: one of the [models](models.md)."""
    alpha: NonNegativeFloat = 1.0
    """The power of each step's probability in `p3alpha` and `rp3beta`."""
    beta: NonNegativeFloat = 0.5
    """How strongly `rp3beta` discounts popular items."""
    ridge: PositiveFloat = 5.0
    """The penalty on the item-to-item weights of `hybrid`."""
    gnn_signal: Literal["gcn", "lightgcn"] | None = None
    """A graph neural model whose score `hybrid` takes as one more signal."""


class SimilaritySettings(Section):
    measure: Measure = "jaccard"
    """How shared buyers become a similarity."""
    neighbors: int = Field(default=100, ge=1, le=10_000)
    """Neighbors kept per item or user."""
    shrink: NonNegativeFloat = 0
    """Added to the measure's denominator, so that rare pairs score less."""
    min_cooccurrences: PositiveInt = 2
    """Rarer pairs are left out of `similar_items`. Models still use them."""
    content_weight: NonNegativeFloat = 0
    """The weight of an item's features beside its buyers, in model `item`."""
    weights: Literal["binary", "count", "rating"] = "binary"
    """What a purchase edge weighs in models `item` and `user`."""
    features: list[str] | None = None
    """The catalog columns that count as content, with `title` for title words. By default all."""
    max_fanout: PositiveInt = 2000
    """An item links at most this many users to each other, and a feature this many items."""


class RecommendSettings(Section):
    k: int = Field(default=20, ge=1, le=1000)
    """The length of a list."""
    exclude: Exclusion = "bought"
    """What a user's list leaves out. `bought` covers returned and rated items; `seen`, any event."""
    steadiness: float = Field(default=0.2, ge=0, le=1)
    """An idle customer's scores stay as they were served, up to this far from today's. 0 turns this off."""
    user_lists: bool = False
    """Also publish `user_lists`, with one row per user."""


class EvaluateSettings(Section):
    enabled: bool = True
    """False skips the metrics and the gates that need them."""
    split: Literal["auto", "time", "random", "last"] = "auto"
    """How events are held out. `auto` is `time` where events have times, and else `random`."""
    share: float = Field(default=0.1, gt=0, lt=1)
    """The share of events that the `time` and `random` splits hold out."""
    test: str | None = None
    """A file of held-out events, used in place of a split."""
    max_users: int = Field(default=100_000, ge=100)
    """A split with more test users is scored on a seeded sample of about this many."""
    seed: int = 0
    """Seeds the `random` split."""


class EngineSettings(Section):
    plan: Literal["auto", "grid"] = "auto"
    """`auto` broadcasts each matrix that fits `broadcast_mb`; `grid` broadcasts none. Results are equal."""
    broadcast_mb: PositiveFloat | None = None
    """The largest matrix that passes through the driver. By default the least of 1 GiB, a sixteenth of its memory,
    and a quarter of its heap or an executor's."""
