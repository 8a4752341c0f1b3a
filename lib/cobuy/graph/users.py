"""Users to make lists for: the graph's own, or any others, with events that the graph never saw."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from graphframes import GraphFrame
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from cobuy import tables
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.graph import edges, vertices
from cobuy.graph.build import LIST_ENTRIES, numbered_edges
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.graph.log import Log
from cobuy.graph.lookup import for_lookup
from cobuy.ingest import period
from cobuy.spark.steps import cached
from cobuy.tables import BASKET, EVENT, ITEM, RATING, RELATIONSHIP, TIME, USER

_EVENTS = {
    tables.PURCHASES: tables.PURCHASE,
    tables.DISLIKES: tables.PURCHASE,
    tables.CARTS: tables.CART,
    tables.VIEWS: tables.VIEW,
    tables.RETURNS: tables.RETURN,
    tables.TOUCHES: "touch",
}
_MOST_COPIES = 1000  # of one edge


@dataclass(frozen=True)
class Users:
    graph: Graph
    ids: DataFrame  # user_id, and `src`, which counts the rows from the graph's `first_user`
    keys: Blocks[pa.Array]  # null where a user was erased
    history: Blocks[History]
    end: int | None  # the time from which ages count

    @classmethod
    def of_graph(cls, graph: Graph) -> "Users":
        return cls(graph, graph.user_ids, graph.user_keys, graph.history, graph.metadata.end)

    @classmethod
    def of_log(cls, graph: Graph, log: Log, more_users: DataFrame) -> "Users":
        """The users of a log and any others, with the log as their whole history."""
        engine, first_user, size = graph.engine, graph.metadata.first_user, log.survey.types.total()
        interactions = cached(edges.interactions(log, engine.block_count(2 * size)))
        degrees = cached(vertices.user_degrees(log, interactions, more_users))
        count = degrees.count()
        users = cached(vertices.numbered(degrees, count, first_user))
        ids = users.select(F.col("key").alias(USER), F.col("id").alias("src"))
        frame = GraphFrame(users, numbered_edges(interactions, for_lookup(ids, count), graph.item_ids))

        known = ids.join(graph.user_ids.withColumnRenamed("src", "vertex"), USER, "left")
        number = F.coalesce(F.col("vertex") - first_user, F.lit(-1)).alias("vertex")
        rows = graph.pack(known, [F.col(USER), number], engine.axis(count, size + LIST_ENTRIES * count))
        rows = rows.map(lambda table: table.sort_by("row")).persist()
        end = graph.metadata.end and max(graph.metadata.end, log.survey.end or 0)
        history = graph.histories(
            edges.with_liked(frame, first_user, graph.metadata.crawler, size),
            rows.map(lambda table: table["vertex"].to_numpy()),
            end,
        )
        history.compute()  # now, while the step's frames are cached
        return cls(graph, ids, rows.map(lambda table: table[USER].combine_chunks()), history, end)

    def pack(self, pairs: DataFrame, columns: list[Column]) -> Blocks[pa.Table]:
        """Rows with user_id and item_id, as row, dst and the columns. `dst` is -1 for an unknown item."""
        numbered = pairs.join(self.ids, USER, "inner").join(self.graph.item_ids, ITEM, "left")
        return self.graph.pack(
            numbered, [F.coalesce("dst", F.lit(-1)).alias("dst"), *columns], self.history.axis
        )


def as_matrix(packed: pa.Table, shape: tuple[int, int], values: NDArray | float = 1.0) -> csr_array:
    """A block of distinct pairs from `Users.pack`, without unknown items and values."""
    rows, items = packed["row"].to_numpy(), packed["dst"].to_numpy()
    values = np.broadcast_to(values, len(rows))
    chosen = (items >= 0) & ~np.isnan(values)
    return csr.typed(csr_array((values[chosen], (rows[chosen], items[chosen])), shape))


def with_known_events(graph: Graph, given: Log, users: DataFrame) -> Log:
    """The given events, and those that the graph's edges tell of the users. One that is in both counts once."""
    time = given.survey.plausible_time()
    new = given.events.where(F.col(USER).isNotNull())
    if (end := graph.metadata.end) is not None:  # an event without a time, such as a cart's, happens now
        new = new.withColumn(TIME, F.coalesce(time, period.at(max(end, given.survey.end or 0))))
    else:
        new = new.withColumn(TIME, F.lit(None).cast("timestamp"))
    known = _events_of_edges(graph, users)
    same = [USER, ITEM, EVENT, "second"]
    second = F.coalesce(F.unix_seconds(TIME), F.lit(0))
    known = known.withColumn("second", second).join(new.withColumn("second", second), same, "left_anti")
    log = given.of(cached(new.unionByName(known.drop("second"), allowMissingColumns=True)))
    ratings = log.survey.ratings
    if graph.metadata.counts.get("rated"):  # a few users' ratings do not show the shop's scale
        ratings = tuple(graph.frame.edges.select(F.min(RATING), F.max(RATING)).collect()[0])
    return replace(log, survey=replace(log.survey, strays=0, ratings=ratings))


def _events_of_edges(graph: Graph, users: DataFrame) -> DataFrame:
    """One event, in an order of its own, for each unit of an edge's weight."""
    theirs = graph.frame.edges.join(graph.user_ids.join(users, USER, "left_semi"), "src", "inner")
    between = F.coalesce(edges.BETWEEN, F.array().cast("array<long>"))
    seconds = F.concat(F.array(F.unix_seconds("last_at")), between, F.array(F.unix_seconds("first_at")))
    copies = F.sequence(F.lit(1), F.least(F.col("weight").cast("int"), F.lit(_MOST_COPIES)))
    event = F.coalesce(*(F.when(F.col(RELATIONSHIP) == name, kind) for name, kind in _EVENTS.items()))
    each = theirs.join(graph.item_ids, "dst", "inner").withColumn("copy", F.explode(copies))
    return each.select(
        USER,
        ITEM,
        event.alias(EVENT),
        F.timestamp_seconds(F.element_at(seconds, F.least("copy", F.size(seconds)))).alias(TIME),
        F.concat(F.lit("\n"), F.col("copy").cast("string")).alias(BASKET),  # no order's id starts so
        RATING,
    )
