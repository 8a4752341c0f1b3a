"""What a model hands to `recommend`."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.typing import NDArray

from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Product

PairScorer = Callable[[Matrix], Blocks[NDArray]]  # a score for each given pair of a user and an item
# Users x items. Only in a blend may they be one number per item, or a PairScorer.
Scores = Product | NDArray | PairScorer


@dataclass(frozen=True, kw_only=True)
class Signal:
    """One way to score items for users."""

    name: str
    explains: bool = False  # its product's inner dimension is the user's own items, so one can be the reason
    # The rest matters only in a blend.
    family: str = ""  # its name in `recommendations.shares`
    candidates: int = 0  # how many items it puts forward
    prior: float = 0  # its weight before fitting
