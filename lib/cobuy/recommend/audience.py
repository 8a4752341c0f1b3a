"""The customers who are most likely to buy some items."""

from functools import partial, reduce

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.graph.history import History
from cobuy.graph.users import Users
from cobuy.recommend.activity import expected_items
from cobuy.recommend.recommender import Recommender
from cobuy.spark import arrow
from cobuy.tables import USER

_AT_ONCE = 200  # items that are scored for every user
_ROWS = pa.schema({"audience": pa.string(), USER: pa.string(), "score": pa.float64()})


def audiences(
    recommender: Recommender, users: Users, items: NDArray, size: int, name: str | None
) -> DataFrame:
    """One audience of that name for the items together, or else one for each. `items` marks them.

    A score is the number of the items that the user is expected to buy in the next period.
    """
    graph, ranker, expected = recommender.graph, recommender.ranker(), expected_items(recommender.graph)
    shared, popularity = graph.engine.broadcast(recommender.main.rules), recommender.main.rules.popularity
    total = popularity.sum() or 1

    def rows(
        names: pa.Array,
        chosen: NDArray,
        shares: csr_array,
        history: History,
        expected: NDArray,
        keys: pa.Array,
    ) -> pa.Table:
        rules, users = shared.value, csr.row_numbers(shares)
        # A user of whom the model has no opinion is like everyone.
        has_opinion = csr.reduce_rows(shares, np.abs(shares.data)) > 0
        values = np.where(has_opinion[users], shares.data, 1e-3 * rules.popularity[shares.indices] / total)
        is_open = ~csr.contains(rules.excluded(history), users, shares.indices)
        is_open &= (
            (csr.lengths(history.liked().pairs) > 0) & keys.is_valid().to_numpy(zero_copy_only=False)
        )[users]
        columns = np.searchsorted(chosen, shares.indices) if name is None else np.zeros(shares.nnz, int)
        entries = (values * expected[users])[is_open], (columns[is_open], users[is_open])
        by_audience = csr.typed(csr_array(entries, (len(names), len(keys))))
        order = np.lexsort((-by_audience.data, csr.row_numbers(by_audience)))[csr.places(by_audience) < size]
        found = names.take(csr.row_numbers(by_audience)[order]), keys.take(by_audience.indices[order])
        return pa.table([*found, by_audience.data[order].astype(np.float64)], schema=_ROWS)

    def frame(chosen: NDArray, names: pa.Array) -> DataFrame:
        pairs = ranker.best_among(np.isin(np.arange(len(items)), chosen), _AT_ONCE // 2)
        found = ranker.shares_at(pairs).map(partial(rows, names, chosen), users.history, expected, users.keys)
        return arrow.from_tables(graph.engine.spark, found.rdd(), _ROWS)

    everything = np.flatnonzero(items)
    if name is None:
        parts = np.array_split(everything, -(-len(everything) // _AT_ONCE))
        found = reduce(lambda a, b: a.union(b), (frame(part, graph.item_keys.take(part)) for part in parts))
    else:
        found = frame(everything, pa.array([name]))
    rank = F.row_number().over(Window.partitionBy("audience").orderBy(F.desc("score"), USER))
    return found.select("audience", rank.alias("rank"), USER, "score").where(F.col("rank") <= size)
