"""How popular each item is."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def popularity_of(item_stats: pa.Table) -> NDArray:
    """Distinct buyers plus guests' orders. An item with neither scores below 1, by who looked at it."""
    sales, lookers = (
        item_stats["buyers"].to_numpy() + item_stats["guest_orders"].to_numpy(),
        item_stats["users"].to_numpy(),
    )
    return np.where(sales > 0, sales, lookers / (lookers.max(initial=0) + 1) if sales.any() else lookers)
