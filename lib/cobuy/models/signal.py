"""What a model hands to `recommend`."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.typing import NDArray

from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Product

# Fitted matrices by these names are published too, as `similar_users` and `embeddings`.
USER_NEIGHBORS, USER_VECTORS, ITEM_VECTORS = "user_neighbors", "user_vectors", "item_vectors"


PairScorer = Callable[[Matrix], Blocks[NDArray]]  # a score for each given pair of a user and an item
Scores = Product | NDArray | PairScorer


@dataclass(frozen=True)
class Signal:
    scores: Scores  # users x items. Only in a blend may it be one number per item, or a PairScorer.
    explains: bool = False  # the product's inner dimension is the user's own items
    # The rest matters only in a blend.
    family: str = ""  # its name in `recommendations.shares`
    candidates: int = 0  # how many items it puts forward
