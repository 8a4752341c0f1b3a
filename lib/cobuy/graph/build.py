"""Numbers a log's vertices, and makes the rows of `vertices` and `edges`.

Items come first, by falling buyers and then id, so that the engine's rule for ties (the lower column) is the
contract's. Features follow, and then users, by id: each block numbers its own, from an offset.
"""

from dataclasses import dataclass
from operator import add, attrgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.sparse import csr_array

from cobuy import tables
from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.errors import CobuyError
from cobuy.graph import kinds
from cobuy.graph.events import Events
from cobuy.graph.features import Features, number_features
from cobuy.graph.log import Log
from cobuy.graph.netting import LATEST, run_starts
from cobuy.graph.splits import Split
from cobuy.graph.tally import SUMS, Part, Tally, make_part
from cobuy.graph.timeline import NO_TIME

HELD_OUT = pa.schema(
    {"src": pa.int64(), "dst": pa.int64(), "rating": pa.float32(), "wanted": pa.bool_()}
)  # dst is -1 for an item that the graph lacks
_LIST_ENTRIES = 100  # what a row costs, beside its edges, when blocks are sized


class Shape(BaseModel):
    """What is fixed when a graph is built, so that every later stage cuts it into the same blocks."""

    item_bounds: tuple[int, ...]
    user_bounds: tuple[int, ...]
    first_user: int
    kinds: int
    end: int | None  # the last event's time
    crawler: int  # a user with more items is one
    counts: dict[str, int]


@dataclass(frozen=True)
class Built:
    shape: Shape
    items: pa.Table  # the `items` table, by number
    facts: pa.Table  # each item's sales, by number
    vertices: tuple[pa.Table, Blocks[pa.Table]]  # of items and features, and of users
    edges: tuple[pa.Table, Blocks[pa.Table]]
    held_out: Blocks[pa.Table]
    baskets: Matrix


def build_graph(log: Log, settings: Settings, split: Split | None = None) -> Built:
    """The graph of the whole log, or of the side of a split that may be learned from."""
    engine, products, liked_from, wanted = (
        log.blocks.axis.engine,
        len(log.products),
        log.liked_from,
        log.wanted,
    )
    crawler, list_entries = settings.graph.max_items_per_user, max(_LIST_ENTRIES, 3 * settings.recommend.k)

    def to_part(events: Events) -> Part:
        known, later = split.sides(events) if split else (~events.is_test, np.zeros_like(events.is_test))
        return make_part(events.where(known), events.where(later), wanted, products, liked_from, crawler)

    parts = log.blocks.map(to_part).persist()
    tally = parts.map(attrgetter("tally")).reduce(add)
    if not split and not tally.kinds & kinds.LIKED:
        raise CobuyError(
            "No customer has a purchase, cart or view that stands, so there is nothing to learn from. "
            "Check the event names (events.*), the user column and graph.window_days."
        )
    order, items, facts = _order_items(log, tally)
    numbers = np.full(products, -1, np.int32)
    numbers[order] = np.arange(len(order))
    shared = engine.broadcast(numbers)
    features = number_features(items)
    first_user = len(order) + len(features.keys)

    user_count = sum(tally.users)
    item_axis = engine.weighted_axis(facts["users"].to_numpy() + _LIST_ENTRIES)
    sizes = {"users": user_count, "items": len(order), "features": len(features.keys)}
    for name, degrees in (
        ("items", facts["users"].to_numpy()),
        ("features", np.bincount(features.matrix.indices)),
    ):
        sizes[f"crowded_{name}"] = int((degrees > settings.similarity.max_fanout).sum())
    shape = Shape(
        item_bounds=item_axis.bounds,
        user_bounds=engine.axis(user_count, tally.counts["edges"] + list_entries * user_count).bounds,
        first_user=first_user,
        kinds=tally.kinds,
        end=None if tally.end == NO_TIME else tally.end,
        crawler=crawler,
        counts=sizes | dict(tally.counts),
    )
    by_user, by_basket = (
        Blocks(engine.axis_of(each), source=parts.source) for each in (tally.users, tally.baskets)
    )
    ids = by_user.axis.ranges().map(lambda span: np.arange(span.start, span.stop) + first_user)
    item_numbers = by_user.axis.load(lambda _: shared.value)
    baskets = by_basket.map(
        lambda part, span: _basket_rows(part, len(span), shared.value, len(order)), by_basket.axis.ranges()
    )
    return Built(
        shape,
        items,
        facts,
        (_catalog_vertices(items, facts, features), by_user.map(_user_vertices, ids)),
        (_feature_edges(features), by_user.map(_user_edges, ids, item_numbers)),
        by_user.map(_held_out_pairs, ids, item_numbers),
        Matrix(baskets, item_axis, tally.counts["basket_lines"]),
    )


def _order_items(log: Log, tally: Tally) -> tuple[NDArray, pa.Table, pa.Table]:
    """The products that are in the graph, in order, with their rows of the catalog and their sales."""
    sums = dict(zip(SUMS, tally.sums, strict=True))
    rows = pc.index_in(log.products, log.catalog[tables.ITEM].combine_chunks())
    listed = log.catalog["listed"].take(rows).fill_null(False).to_numpy()
    present = np.flatnonzero(listed | (sums.pop("mentions") + sums["guest_orders"] > 0))
    order = present[np.argsort(-sums["buyers"][present], kind="stable")]
    items = log.catalog.select(tables.ITEMS.names).take(rows.take(order))
    sales = {"listed": listed, "first_sale": _times(tally.first_sale), "last_sale": _times(tally.last_sale)}
    return (
        order,
        items.set_column(0, tables.ITEM, log.products.take(order)),
        pa.table(sums | sales).take(order),
    )


def _times(micros: NDArray) -> pa.Array:
    return pa.array(micros, pa.timestamp("us", "UTC"), mask=(micros == NO_TIME) | (micros == LATEST))


def _catalog_vertices(items: pa.Table, facts: pa.Table, features: Features) -> pa.Table:
    columns = [
        np.arange(items.num_rows + len(features.keys)),
        pa.concat_arrays([pa.repeat(tables.ITEM_KIND, items.num_rows), features.kinds]),
        pa.concat_arrays([items[tables.ITEM].combine_chunks(), features.keys]),
        np.concatenate([facts["buyers"], np.bincount(features.matrix.indices, minlength=len(features.keys))]),
    ]
    return pa.table(columns, schema=tables.VERTICES)


def _feature_edges(features: Features) -> pa.Table:
    links = features.matrix
    known = [
        csr.row_numbers(links),
        links.indices + links.shape[0],
        pa.repeat(tables.HAS_FEATURE, links.nnz),
        links.data,
    ]
    unknown = [pa.nulls(links.nnz)] * (len(tables.EDGES) - len(known))
    return pa.table(known + unknown, tables.EDGES.names).cast(tables.EDGES)


def _user_vertices(part: Part, ids: NDArray) -> pa.Table:
    degrees = np.bincount(part.edges.user[run_starts(part.edges.pair)], minlength=len(ids))
    return pa.table([ids, pa.repeat(tables.USER_KIND, len(ids)), part.users, degrees], schema=tables.VERTICES)


def _user_edges(part: Part, ids: NDArray, numbers: NDArray) -> pa.Table:
    edges = part.edges
    codes = np.searchsorted(list(kinds.RELATIONSHIPS), edges.kind).astype(np.int8)
    columns = [
        ids[edges.user],
        numbers[edges.item].astype(np.int64),
        pa.DictionaryArray.from_arrays(codes, list(kinds.RELATIONSHIPS.values())),
        edges.weight,
        _times(edges.first),
        _times(edges.last),
        pa.array(edges.rating.astype(np.float64), mask=np.isnan(edges.rating)),
    ]
    return pa.table(columns, tables.EDGES.names)


def _held_out_pairs(part: Part, ids: NDArray, numbers: NDArray) -> pa.Table:
    users, items, *about = part.held_out
    return pa.table([ids[users], numbers[items].astype(np.int64), *about], schema=HELD_OUT)


def _basket_rows(part: Part, rows: int, numbers: NDArray, width: int) -> csr_array:
    baskets, items = part.baskets
    return csr.from_rows(baskets, numbers[items], 1, (rows, width))
