"""What a model hands to `recommend`."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.typing import NDArray

from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Product

PairScorer = Callable[[Matrix], Blocks[NDArray]]  # a score for each given pair of a user and an item


@dataclass(frozen=True)
class PerOwnItem:
    """One value per entry of the users' liked histories. Any other item gets zero."""

    values: Blocks[NDArray]


@dataclass(frozen=True)
class PerUser:
    """One value per user, which tells the blend how far to trust the other signals."""

    values: Blocks[NDArray]


# Users x items. All but a Product can only be blended. An array has one number per item.
Scores = Product | PairScorer | NDArray | PerOwnItem | PerUser


@dataclass(frozen=True, kw_only=True)
class Signal:
    """One way to score items for users."""

    name: str
    explains: bool = False  # its product's inner dimension is the user's own items, so one can be the reason
    # The rest matters only in a blend.
    family: str = ""  # its name in `recommendations.shares`
    candidates: int = 0  # how many items it puts forward
    prior: float = 0  # its weight before fitting
    needs_now: bool = False  # it counts days back from the log's end, so only a cut in time can teach it
