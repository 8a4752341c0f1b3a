"""How popular each item is."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def popularity_of(item_stats: pa.Table) -> NDArray:
    """Recent demand or, where the graph has none, distinct buyers plus guests' orders.

    An item without either scores below all that have, by who looked at it.
    """
    sales = item_stats["buyers"].to_numpy() + item_stats["guest_orders"].to_numpy()
    if "demand" in item_stats.column_names:
        sales = item_stats["demand"].to_numpy()
    lookers = item_stats["users"].to_numpy()
    if not sales.any():
        return lookers
    return np.where(sales > 0, sales, sales[sales > 0].min(initial=1) * lookers / (lookers.max() + 1))
