"""The GraphFrame that the later stages work on, and the one step that packs its rows into the engine's blocks."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
from graphframes import GraphFrame
from numpy.typing import NDArray
from pydantic import BaseModel
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema
from scipy.sparse import csr_array

from cobuy import tables
from cobuy.engine import csr
from cobuy.engine.blocks import Axis, Blocks, Engine
from cobuy.engine.hashing import hash_keys
from cobuy.engine.matrix import Matrix
from cobuy.graph import kinds
from cobuy.graph.edges import BETWEEN, with_liked
from cobuy.graph.features import Features
from cobuy.graph.history import History
from cobuy.graph.lookup import for_lookup
from cobuy.graph.timeline import UNKNOWN_AGE
from cobuy.ingest.cleaning.times import SECOND
from cobuy.spark import arrow
from cobuy.store.location import Location

_REJECTIONS = ("disliked", "fully_returned", "returns_without_purchase")  # among the graph's counts


class GraphMetadata(BaseModel):
    """What is fixed when a graph is built, so that every later stage cuts it into the same blocks."""

    item_bounds: tuple[int, ...]
    user_bounds: tuple[int, ...]
    first_user: int
    kinds: int
    end: int | None  # the last event's time
    crawler: int  # a user with more items is one
    counts: dict[str, int]


@dataclass(eq=False)
class Graph:
    """Each kind of block is packed when it is first asked for."""

    engine: Engine
    frame: GraphFrame
    metadata: GraphMetadata
    catalog: pa.Table  # by item number
    item_stats: pa.Table  # by item number
    read_baskets: Callable[[Axis], Matrix | None]
    with_ages: bool = True  # packing takes a third less time without them
    checkpoints: Location | None = None  # a folder that outlasts a retry of the run
    _matrices: dict[tuple[int, bool], Matrix] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.users = Axis(self.engine, self.metadata.user_bounds)
        self.items = Axis(self.engine, self.metadata.item_bounds)
        self.item_keys = self.catalog[tables.ITEM].combine_chunks()
        self.has_times = self.metadata.end is not None
        # What the plain models learn from: purchases or, in a log without them, any interest.
        self.strongest = kinds.PURCHASE if self.metadata.kinds & kinds.PURCHASE else kinds.INTEREST

    @property
    def has_repeats(self) -> bool:
        """Whether anyone bought an item again."""
        return bool(self.item_stats["repeat_buyers"].to_numpy().any())

    @cached_property
    def user_ids(self) -> DataFrame:
        """(user_id, src)"""
        users = self.frame.vertices.where(F.col("id") >= self.metadata.first_user)
        return users.select(F.col("key").alias(tables.USER), F.col("id").alias("src"))

    @cached_property
    def item_ids(self) -> DataFrame:
        return numbered_items(self.engine.spark, self.catalog)

    @cached_property
    def user_edges(self) -> DataFrame:
        """The edges from users to items, with their `kind`, `liked` and `crawler`."""
        counts = self.metadata.counts
        rejections = sum(counts.get(name, 0) for name in _REJECTIONS)
        return with_liked(self.frame, self.metadata.first_user, self.metadata.crawler, rejections)

    @cached_property
    def history(self) -> Blocks[History]:
        vertices = self.users.load(lambda span: np.arange(span.start, span.stop))
        return self.histories(self.user_edges, vertices, self.metadata.end)

    def histories(self, edges: DataFrame, vertices: Blocks[NDArray], end: int | None) -> Blocks[History]:
        """Edges like `user_edges`, from the users that are the rows of `vertices`, with ages before `end`."""
        columns = [
            F.col("dst").cast("int").alias("item"),
            F.col("kind"),
            F.col("liked"),
            F.col("weight").cast("float"),
        ]
        if self.metadata.counts.get("rated"):
            columns.append(F.when(~F.col("crawler"), F.col("rating")).cast("float").alias("rating"))
        if self.with_ages and end is not None:

            def age(seconds: Column) -> Column:
                return F.least(end // SECOND - seconds, F.lit(UNKNOWN_AGE - 1)).cast("int")

            for name, time in (("first_age", "first_at"), ("last_age", "last_at")):
                columns.append(F.when(F.col(time).isNotNull(), age(F.unix_seconds(time))).alias(name))
            columns.append(F.transform(BETWEEN, age).alias("ages"))
        unpack = partial(History.of, items=self.items.size, with_timeline=self.with_ages)
        return self.pack(edges, columns, vertices.axis).map(unpack, vertices).persist()

    @cached_property
    def user_keys(self) -> Blocks[pa.Array]:
        """Null where a user was erased."""

        def by_row(found: pa.Table, span: range) -> pa.Array:
            places = np.full(len(span), -1)
            places[found["row"].to_numpy()] = np.arange(len(found))
            return found[tables.USER].combine_chunks().take(pa.array(places, mask=places < 0))

        return self.pack(self.user_ids, [F.col(tables.USER)]).map(by_row, self.users.ranges()).persist()

    def pack(self, rows: DataFrame, columns: list[Column], users: Axis | None = None) -> Blocks[pa.Table]:
        """The columns of rows whose `src` is a user, behind that user's `row` within their block."""
        numbered = rows.select((F.col("src") - self.metadata.first_user).cast("int").alias("row"), *columns)
        return (users or self.users).pack_rows(numbered, to_arrow_schema(numbered.schema))

    @cached_property
    def baskets(self) -> Matrix | None:
        """Baskets x items, if the log has any. Its values are the tags of `pack_baskets`, not ones."""
        return self.read_baskets(self.items)

    @cached_property
    def features(self) -> Features:
        first, count = self.items.size, self.metadata.first_user - self.items.size
        names, links = tables.VERTICES.empty_table(), tables.EDGES.empty_table()
        if count:
            vertices = self.frame.vertices.where(F.col("id").between(first, first + count - 1))
            names = arrow.collect(vertices, tables.VERTICES).sort_by("id")
            links = arrow.collect(
                self.frame.edges.where(F.col("src") < first), pa.schema(list(tables.EDGES)[:2])
            )
        ends = links["src"].to_numpy(), links["dst"].to_numpy() - first
        matrix = csr.typed(csr_array((np.ones(len(links)), ends), (first, count)))
        return Features(names["kind"].combine_chunks(), names["key"].combine_chunks(), matrix)

    @cached_property
    def item_hashes(self) -> NDArray:
        return hash_keys(self.item_keys)

    @cached_property
    def user_hashes(self) -> Blocks[NDArray]:
        return self.user_keys.map(hash_keys)

    def matrix(self, among: int, damped: bool = False) -> Matrix:
        """Users x the items that they like by some kinds of edge: ones, or a row's length ** -0.5."""
        among &= self.metadata.kinds

        # One object for each, so that its shuffle and its broadcast are made once.
        if (among, damped) not in self._matrices:
            self._matrices[among, damped] = (
                self.matrix(among).map(_damped)
                if damped
                else self.per_user(self.history.map(lambda history: history.liked(among).binary)).persist()
            )
        return self._matrices[among, damped]

    def per_user(self, blocks: Blocks) -> Matrix:
        """A users x items matrix from blocks that have no more entries than the histories."""
        return Matrix(blocks, self.items, self.metadata.counts.get("edges", 0))

    def vertices_of(self, query_users: Blocks[History]) -> Matrix:
        """Query users x the graph's users, with a one where they are the same."""
        width = self.users.size

        def block(history: History) -> csr_array:
            known = np.flatnonzero(history.vertices >= 0)
            return csr.from_rows(known, history.vertices[known], 1, (len(history.vertices), width))

        return Matrix(query_users.map(block), self.users, query_users.axis.size)

    def with_history(self, history: Blocks[History]) -> "Graph":
        """The same vertices, with other blocks of edges between users and items."""
        other = copy(self)
        vars(other).update(history=history, features=self.features, _matrices={})
        return other


def _damped(ones: csr_array) -> csr_array:
    return csr.scaled(ones, rows=np.maximum(csr.lengths(ones), 1) ** -0.5)


def numbered_items(spark: SparkSession, catalog: pa.Table) -> DataFrame:
    """(item_id, dst)"""
    numbers = pa.table({tables.ITEM: catalog[tables.ITEM], "dst": np.arange(len(catalog))})
    return for_lookup(arrow.from_table(spark, numbers), len(numbers))
