"""What a model hands to `recommend`."""

from dataclasses import dataclass

from numpy.typing import NDArray

from cobuy.engine.product import Product

# Fitted matrices by these names are published too, as `similar_users` and `embeddings`.
USER_NEIGHBORS, USER_VECTORS, ITEM_VECTORS = "user_neighbors", "user_vectors", "item_vectors"


@dataclass(frozen=True)
class Signal:
    scores: Product | NDArray  # users x items, or one number per item
    explains: bool = False  # the product's inner dimension is the user's own items
    # The rest matters only in a blend.
    family: str = ""  # its name in `recommendations.shares`
    candidates: int = 0  # how many items it puts forward
