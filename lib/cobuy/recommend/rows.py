"""Users' numbered lists become rows of the published tables, with ids as text."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy import tables
from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks, split_table, together
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Product, score_pairs
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.graph.users import Users
from cobuy.ingest.cleaning.times import DAY, SECOND
from cobuy.models.neighbors import sample_users
from cobuy.recommend.columns import coded, labels, run_table
from cobuy.recommend.lists import Lists
from cobuy.recommend.reorders import schedule, usual_gaps
from cobuy.spark import arrow


def recommendations(users: Users, lists: Blocks[Lists], model: str, run_id: str) -> Blocks[pa.Table]:
    items = users.graph.engine.broadcast(users.graph.item_keys)

    def rows(lists: Lists, users: pa.Array) -> pa.Table:
        ranked = lists.ranked
        because = np.full(ranked.nnz, -1) if lists.because is None else lists.because
        columns = [
            *_listed(ranked, users, items.value),
            labels(lists.filled, [model, tables.FALLBACK]),
            coded(pa.array(because, pa.int32(), mask=because < 0), items.value),
            _shares(lists),
        ]
        return _without_erased(run_table(tables.RECOMMENDATIONS, columns, run_id))

    return lists.map(rows, users.keys)


def placements(named: Mapping[str, Blocks[pa.Table]]) -> Blocks[pa.Table]:
    """From each placement's rows of `recommendations`."""
    names = list(named)

    def rows(parts: tuple[pa.Table, ...]) -> pa.Table:
        return pa.concat_tables(
            part.add_column(0, "placement", labels(np.zeros(len(part)), [name]))
            for name, part in zip(names, parts, strict=True)
        )

    return together(*named.values()).map(rows)


def reorders(users: Users, lists: Blocks[Lists], run_id: str) -> Blocks[pa.Table]:
    graph, end = users.graph, (users.end or 0) // SECOND
    shared = graph.engine.broadcast((graph.item_keys, usual_gaps(graph)))

    def times(days_ago: NDArray) -> pa.Array:
        seconds = end - np.rint(np.nan_to_num(days_ago) * (DAY // SECOND)).astype(np.int64)
        return pa.array(seconds * SECOND, tables.REORDERS.field("due_at").type, mask=np.isnan(days_ago))

    def rows(lists: Lists, history: History, keys: pa.Array) -> pa.Table:
        items, gaps = shared.value
        orders, last, due = schedule(history, lists.ranked, gaps)
        columns = [*_listed(lists.ranked, keys, items), orders, times(last), times(due)]
        return _without_erased(run_table(tables.REORDERS, columns, run_id))

    return lists.map(rows, users.history, users.keys)


def _listed(ranked: csr_array, users: pa.Array, items: pa.Array) -> list[Any]:
    """The columns user_id, rank, item_id and score."""
    ranks, scores = csr.places(ranked) + 1, ranked.data.astype(np.float64)
    return [users.take(csr.row_numbers(ranked)), ranks, coded(ranked.indices, items), scores]


def user_lists(graph: Graph, lists: Blocks[Lists], run_id: str) -> Blocks[pa.Table]:
    items = graph.engine.broadcast(graph.item_keys)

    def rows(lists: Lists, users: pa.Array) -> pa.Table:
        ids = pa.ListArray.from_arrays(lists.ranked.indptr, items.value.take(lists.ranked.indices))
        return _without_erased(run_table(tables.USER_LISTS, [users, ids], run_id))

    return lists.map(rows, graph.user_keys)


def similar_users(graph: Graph, neighbors: Matrix, settings: Settings, run_id: str) -> Blocks[pa.Table]:
    """Each row travels to its neighbor's block for that id, so no machine needs all users' ids."""
    matrix, bounds = graph.matrix(graph.strongest), graph.users.bounds
    shared = score_pairs(
        Product(matrix, sample_users(graph, matrix, settings.similarity.max_fanout).T), neighbors
    )

    def cut(ranked: csr_array, counts: NDArray, users: pa.Array) -> list[tuple[int, bytes]]:
        columns = [users.take(csr.row_numbers(ranked)), csr.places(ranked) + 1, ranked.indices]
        table = pa.table(
            [*columns, ranked.data.astype(np.float64), counts.astype(np.int64)],
            tables.SIMILAR_USERS.names[:-1],
        )
        targets = np.searchsorted(bounds, ranked.indices, "right") - 1
        return list(split_table(table, targets))

    def rows(cells: list[bytes], users: pa.Array, span: range) -> pa.Table:
        if not cells:
            return tables.SIMILAR_USERS.empty_table()
        columns = pa.concat_tables(map(arrow.from_bytes, cells)).columns
        columns[2] = users.take(pc.subtract(columns[2], span.start))
        return run_table(tables.SIMILAR_USERS, columns, run_id).drop_null()

    cells = neighbors.blocks.map(cut, shared, graph.user_keys).rdd().flatMap(iter)
    return graph.users.gather(cells, lambda _, cells: cells).map(rows, graph.user_keys, graph.users.ranges())


def embeddings(vectors: NDArray, keys: pa.Array, kind: str, run_id: str) -> pa.Table:
    offsets = np.arange(len(vectors) + 1, dtype=np.int32) * vectors.shape[1]
    columns = [pa.repeat(kind, len(vectors)), keys, pa.ListArray.from_arrays(offsets, vectors.ravel())]
    return run_table(tables.EMBEDDINGS, columns, run_id).drop_null()


def _without_erased(table: pa.Table) -> pa.Table:
    return table.filter(table[tables.USER].is_valid()) if table[tables.USER].null_count else table


def _shares(lists: Lists) -> pa.Array:
    kind = tables.RECOMMENDATIONS.field("shares").type
    if lists.parts is None:
        return pa.nulls(lists.ranked.nnz, kind)
    sums = np.maximum(lists.parts[:, : len(lists.families)], 0)
    # Rounding the running total makes the percentages add up to 100.
    running = np.rint(100 * sums.cumsum(axis=1) / np.maximum(sums.sum(axis=1, keepdims=True), 1e-30))
    percent = csr.typed(csr_array(np.diff(running, prepend=0)))
    keys = pa.array(lists.families).take(percent.indices)
    return pa.MapArray.from_arrays(
        percent.indptr, keys, percent.data.astype(np.int32), kind, mask=pa.array(lists.filled)
    )
