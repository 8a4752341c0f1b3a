"""The GraphFrame that the later stages work on, with its edges packed into the engine's blocks."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from graphframes import GraphFrame
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from cobuy import tables
from cobuy.engine import csr
from cobuy.engine.blocks import Axis, Blocks, Engine
from cobuy.engine.matrix import Matrix
from cobuy.graph import kinds
from cobuy.graph.build import Shape
from cobuy.graph.features import Features
from cobuy.graph.hashing import hash_keys
from cobuy.graph.history import UNKNOWN_AGE, History
from cobuy.graph.timeline import SECOND
from cobuy.spark import arrow
from cobuy.store.location import Location


@dataclass(frozen=True)
class Graph:
    frame: GraphFrame
    metadata: Shape
    users: Axis
    items: Axis
    history: Blocks[History]
    user_keys: Blocks[pa.Array]  # null where a user was erased
    catalog: pa.Table  # the `items` table, by number
    item_stats: pa.Table  # each item's sales, by number
    baskets: Matrix | None  # baskets x items
    checkpoints: Location | None = None  # a folder that outlasts a retry of the run
    _matrices: dict[tuple[int, bool], Matrix] = field(default_factory=dict)

    @classmethod
    def pack(
        cls,
        engine: Engine,
        frame: GraphFrame,
        shape: Shape,
        catalog: pa.Table,
        facts: pa.Table,
        baskets: Matrix | None,
        with_ages: bool = True,
    ) -> "Graph":
        users, items = Axis(engine, shape.user_bounds), Axis(engine, shape.item_bounds)
        history = _pack_history(frame.edges, shape, users, with_ages)
        keys = _pack_keys(frame.vertices, shape, users)
        return cls(frame, shape, users, items, history.persist(), keys.persist(), catalog, facts, baskets)

    @property
    def engine(self) -> Engine:
        return self.users.engine

    @property
    def strongest(self) -> int:
        """What the plain models learn from: purchases or, in a log without them, any interest."""
        return kinds.PURCHASE if self.metadata.kinds & kinds.PURCHASE else kinds.LIKED

    @property
    def has_times(self) -> bool:
        return self.metadata.end is not None

    @cached_property
    def item_keys(self) -> pa.Array:
        return self.catalog[tables.ITEM].combine_chunks()

    @cached_property
    def item_hashes(self) -> NDArray:
        return hash_keys(self.item_keys)

    @cached_property
    def user_hashes(self) -> Blocks[NDArray]:
        return self.user_keys.map(hash_keys)

    @cached_property
    def popularity(self) -> NDArray:
        """Distinct buyers plus guests' orders. An item with neither scores below 1, by who looked at it."""
        sales = self.item_stats["buyers"].to_numpy() + self.item_stats["guest_orders"].to_numpy()
        lookers = self.item_stats["users"].to_numpy()
        return np.where(sales > 0, sales, lookers / (lookers.max(initial=0) + 1) if sales.any() else lookers)

    @cached_property
    def features(self) -> Features:
        first, count = self.items.size, self.metadata.first_user - self.items.size
        names, links = tables.VERTICES.empty_table(), tables.EDGES.empty_table()
        if count:
            vertices = self.frame.vertices.where(F.col("id").between(first, first + count - 1))
            names = arrow.collect(vertices, tables.VERTICES).sort_by("id")
            edges = self.frame.edges.where(F.col("src") < first)
            links = arrow.collect(edges, pa.schema(list(tables.EDGES)[:2])).sort_by(
                [("src", "ascending"), ("dst", "ascending")]
            )
        matrix = csr.from_rows(links["src"].to_numpy(), links["dst"].to_numpy() - first, 1, (first, count))
        return Features(names["kind"].combine_chunks(), names["key"].combine_chunks(), matrix)

    def matrix(self, wanted: int, damped: bool = False) -> Matrix:
        """Users x items over some kinds of edge, for models to learn from: ones, or a row's length ** -0.5."""
        wanted &= self.metadata.kinds

        def block(history: History) -> csr_array:
            ones = history.liked(wanted).binary
            return csr.scaled(ones, rows=np.maximum(csr.lengths(ones), 1) ** -0.5) if damped else ones

        # One object for each, so that its shuffle and its broadcast are made once.
        return self._matrices.setdefault((wanted, damped), self.per_user(self.history.map(block)))

    def per_user(self, blocks: Blocks) -> Matrix:
        """A users x items matrix from blocks that have no more entries than the histories."""
        return Matrix(blocks, self.items, self.metadata.counts.get("edges", 0))

    def with_history(self, history: Blocks[History]) -> "Graph":
        """The same vertices with other edges between users and items."""
        other = replace(self, history=history, _matrices={})
        vars(other)["features"] = self.features  # spares a second query
        return other


def user_row(shape: Shape, column: str) -> Column:
    return (F.col(column) - shape.first_user).cast("int").alias("row")


def _pack_history(edges: DataFrame, shape: Shape, users: Axis, with_ages: bool) -> Blocks[History]:
    bits = (F.when(F.col("relationship") == name, bit) for bit, name in kinds.RELATIONSHIPS.items())
    columns = {
        "row": (user_row(shape, "src"), pa.int32()),
        "item": (F.col("dst").cast("int"), pa.int32()),
        "kind": (F.coalesce(*bits).cast("byte"), pa.int8()),
        "weight": (F.col("weight").cast("float"), pa.float32()),
    }
    if shape.counts.get("rated"):
        columns["rating"] = (F.col("rating").cast("float"), pa.float32())
    if with_ages and shape.end is not None:
        for name, time in (("first_age", "first_at"), ("last_age", "last_at")):
            age = F.lit(shape.end // SECOND) - F.unix_seconds(time)
            columns[name] = (F.when(age < UNKNOWN_AGE, age).cast("int"), pa.int32())
    of_users = edges.where(F.col("src") >= shape.first_user)
    rows = of_users.select(*(column.alias(name) for name, (column, _) in columns.items()))
    schema = pa.schema({name: kind for name, (_, kind) in columns.items()})
    items, crawler = shape.item_bounds[-1], shape.crawler
    return users.pack(rows, schema, lambda span, table: History.of(table, span, items, crawler))


def _pack_keys(vertices: DataFrame, shape: Shape, users: Axis) -> Blocks[pa.Array]:
    def by_row(span: range, table: pa.Table) -> pa.Array:
        places = np.full(len(span), -1)
        places[table["row"].to_numpy() - span.start] = np.arange(table.num_rows)
        return table["key"].combine_chunks().take(pa.array(places, mask=places < 0))

    rows = vertices.where(F.col("id") >= shape.first_user).select(user_row(shape, "id"), "key")
    return users.pack(rows, pa.schema({"row": pa.int32(), "key": pa.string()}), by_row)
