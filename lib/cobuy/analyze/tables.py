"""The rows of `item_groups` and `customer_segments`."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import SparkSession
from scipy.sparse import csr_array

from cobuy.analyze.communities import membership
from cobuy.analyze.groups import item_groups, user_groups
from cobuy.analyze.labels import labels
from cobuy.analyze.served import graph_of
from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Product, top_k
from cobuy.errors import CobuyError
from cobuy.graph import kinds
from cobuy.spark import machine
from cobuy.store.location import Location
from cobuy.tables import CUSTOMER_SEGMENTS, ITEM_GROUPS

UNGROUPED = "No group: nothing links these to one"
# The driver holds each customer's id, segment and label while it writes them.
_BYTES_PER_CUSTOMER = 400
_ITEMS_PER_SEGMENT = 500


def analyze(spark: SparkSession, out: Location, run_id: str, settings: Settings) -> dict[str, pa.Table]:
    """Both tables, by name. Groups are numbered from 1 by falling size, and 0 holds what is in none."""
    graph = graph_of(spark, out, settings)
    most = machine.memory_bytes() // 2 // _BYTES_PER_CUSTOMER
    if graph.users.size > most:
        raise CobuyError(
            f"This driver's memory serves the segments of {most:,} customers, and the run has "
            f"{graph.users.size:,}. Use a larger driver, or a run with graph.window_days."
        )
    liked = graph.matrix(kinds.INTEREST)
    fans = liked.column_sums()

    def rows(keys: pa.ChunkedArray, groups: NDArray, sales: csr_array, schema: pa.Schema) -> pa.Table:
        numbers, names = groups + 1, [UNGROUPED, *labels(sales, fans, graph.catalog, graph.features)]
        label = pa.DictionaryArray.from_arrays(numbers, names)
        columns = [keys, numbers, np.bincount(numbers)[numbers], label, pa.repeat(run_id, len(keys))]
        return pa.table(columns, schema.names).drop_null()  # an erased user has no id

    items, users = item_groups(graph, settings), user_groups(graph, settings)
    group_sales = csr.scaled(csr.typed(membership(items).T.tocsr()), columns=fans)
    segment_sales = top_k(Product(Matrix.of(membership(users), graph.users).T, liked), _ITEMS_PER_SEGMENT)
    user_keys = pa.chunked_array(graph.user_keys.collect())
    return {
        "item_groups": rows(graph.catalog[0], items, group_sales, ITEM_GROUPS),
        "customer_segments": rows(user_keys, users, segment_sales.whole(), CUSTOMER_SEGMENTS),
    }
