"""A log becomes a GraphFrame whose vertices are numbered densely.

Items come first, by falling buyers and then id, so that the engine's rule for ties (the lower column) is the
contract's. Features follow, and then users, by id.
"""

from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc
from graphframes import GraphFrame
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cobuy import tables
from cobuy.config import Settings
from cobuy.engine.blocks import Engine
from cobuy.errors import CobuyError
from cobuy.graph import edges, kinds, orders, vertices
from cobuy.graph.baskets import pack_baskets
from cobuy.graph.demand import fit_demand
from cobuy.graph.features import number_features
from cobuy.graph.graph import Graph, GraphMetadata, numbered_items
from cobuy.graph.log import Log
from cobuy.graph.lookup import for_lookup
from cobuy.ingest.cleaning.times import SECOND
from cobuy.spark import arrow
from cobuy.spark.steps import cached, labeled
from cobuy.tables import BASKET, ITEM, RELATIONSHIP, USER

LIST_ENTRIES = 100  # what a row costs, beside its edges, when blocks are sized


def build_graph(engine: Engine, log: Log, settings: Settings, more_users: DataFrame | None = None) -> Graph:
    """The graph of a log's events. `more_users` get a vertex even if they have no edge."""
    spark = engine.spark
    interactions = cached(edges.interactions(log, engine.block_count(2 * log.survey.types.total())))
    degrees = cached(vertices.user_degrees(log, interactions, more_users))
    is_crawler = F.col("degree") > settings.graph.max_items_per_user
    with labeled(spark, "user degrees"):
        summary = degrees.select(
            F.count("*"), F.count_if(is_crawler), F.max(F.when(~is_crawler, F.col("degree")))
        )
        user_count, crawler_count, longest_history = summary.collect()[0]

    # A crawler keeps its edges to known items, so that its own list is right. It counts in nothing else.
    crawlers = (
        F.broadcast(degrees.where(is_crawler).select(F.col("key").alias(USER))) if crawler_count else None
    )
    counted = interactions if crawlers is None else interactions.join(crawlers, USER, "left_anti")
    guest_lines = cached(orders.guest_lines(log, settings.graph)) if log.survey.guest_events else None
    with labeled(spark, "item statistics"):
        found, half_life = _item_stats(log, counted, guest_lines)
    catalog, item_stats = _in_order(log.products.fold(log.catalog.table), found)
    features = number_features(catalog)
    first_user = len(catalog) + len(features.keys)

    with labeled(spark, "user numbers"):
        users = cached(vertices.numbered(degrees, user_count, first_user))
    item_ids = numbered_items(spark, catalog)
    user_ids = for_lookup(users.select(F.col("key").alias(USER), F.col("id").alias("src")), user_count)
    user_vertices = users.select("id", F.lit(tables.USER_KIND).alias("kind"), "key", "degree")
    frame = GraphFrame(
        arrow.from_table(spark, features.vertices(catalog[ITEM], item_stats["buyers"])).union(user_vertices),
        arrow.from_table(spark, features.edges()).unionByName(
            numbered_edges(interactions, user_ids, item_ids), allowMissingColumns=True
        ),
    )

    totals = {name: pc.sum(found[name]).as_py() or 0 for name in vertices.TALLIES}
    fans, fanout = item_stats["users"].to_numpy(), settings.similarity.max_fanout
    counts = _edge_counts(log, totals, guest_lines) | {
        "users": user_count,
        "items": len(catalog),
        "features": len(features.keys),
        "crawlers": crawler_count,
        "demand_half_life": round(half_life / SECOND),
        "crowded_items": int((fans > fanout).sum()),
        "crowded_features": int((features.degrees > fanout).sum()),
    }
    if crawlers is not None:
        theirs = interactions.join(crawlers, USER, "left_semi")
        counts["edges"] += numbered_edges(theirs, user_ids, item_ids).count()
    list_entries = max(LIST_ENTRIES, 3 * settings.recommend.k) * user_count
    metadata = GraphMetadata(
        item_bounds=engine.weighted_axis(fans + LIST_ENTRIES).bounds,
        user_bounds=engine.axis(user_count, counts["edges"] + list_entries).bounds,
        first_user=first_user,
        kinds=kinds.mask(name for name in kinds.BITS if totals[name]),
        end=log.survey.end,
        crawler=settings.graph.max_items_per_user,
        counts=counts,
    )
    lines = []
    if log.survey.types[tables.PURCHASE] and (BASKET in log.survey.filled or log.survey.days):
        limit = settings.graph.max_basket_items
        of_customers = orders.customer_lines(log, interactions, crawlers)
        lines.append(orders.basket_lines(of_customers, limit if (longest_history or 0) > limit else None))
    if guest_lines is not None:
        lines.append(orders.basket_lines(guest_lines, None))
    numbered_lines = reduce(lambda a, b: a.union(b), lines).join(item_ids, ITEM, "inner") if lines else None
    read_baskets = partial(pack_baskets, numbered_lines, log.survey.types.total() + log.survey.guest_events)
    graph = Graph(engine, frame, metadata, catalog, item_stats, read_baskets)
    vars(graph)["features"] = features  # spares two queries
    return graph


def require_interest(graph: Graph) -> Graph:
    if not (graph.metadata.kinds & kinds.INTEREST or graph.metadata.counts["guest_orders"]):
        raise CobuyError(
            "The log has no purchase, cart or view that stands, so there is nothing to learn from. "
            "Check the event names (input.events), the user column and graph.window_days."
        )
    return graph


def _item_stats(log: Log, interactions: DataFrame, guest_lines: DataFrame | None) -> tuple[pa.Table, float]:
    """Each item's statistics, and the half-life of its `demand`. That is 0 where there is no such column."""
    found = arrow.collect(vertices.item_stats(log, interactions, guest_lines), vertices.ITEM_STATS)
    if log.survey.period is None:
        return found, 0
    demand = fit_demand(log, interactions, guest_lines, log.survey.period)
    return found.join(demand.items, ITEM, join_type="left outer"), demand.half_life


def numbered_edges(interactions: DataFrame, user_ids: DataFrame, item_ids: DataFrame) -> DataFrame:
    return (
        interactions.where(F.col("kind").isNotNull())
        .join(item_ids, ITEM, "inner")
        .join(user_ids, USER, "inner")
        .withColumn(RELATIONSHIP, edges.relationship_of(F.col("kind")))
        .withColumn("weight", F.col("weight").cast("double"))
        .select(*tables.EDGES.names, edges.BETWEEN)
    )


def _in_order(catalog: pa.Table, found: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The rows of the catalog, and the statistics, of the items that are listed or have events."""
    listed = catalog.filter(catalog["listed"]).select([ITEM, "listed"])
    stats = found.drop_columns(vertices.TALLIES).join(listed, ITEM, join_type="full outer")
    filled = [
        c if pa.types.is_temporal(c.type) else c.fill_null(pa.scalar(0).cast(c.type)) for c in stats.columns
    ]
    stats = pa.table(filled, stats.column_names).sort_by([("buyers", "descending"), (ITEM, "ascending")])
    rows = catalog.select(tables.CATALOG.names).take(pc.index_in(stats[ITEM], catalog[ITEM].combine_chunks()))
    return rows.set_column(0, ITEM, stats[ITEM]), stats.drop_columns(ITEM)


def _edge_counts(log: Log, totals: dict[str, int], guest_lines: DataFrame | None) -> dict[str, int]:
    return {
        "edges": sum(totals[name] for name in kinds.BITS),
        "disliked": totals[tables.DISLIKES],
        "returns_without_purchase": totals[tables.RETURNS] - totals["fully_returned"],
        "guest_events": log.survey.guest_events,
        "guest_orders": 0 if guest_lines is None else guest_lines.select(BASKET).distinct().count(),
        "stray_times": log.survey.strays,
        **{name: totals[name] for name in ("fully_returned", "partly_returned", "rated")},
    }
