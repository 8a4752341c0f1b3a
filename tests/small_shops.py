"""Small logs for tests, and the shortest way from one to its lists."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
from graphframes import GraphFrame

from cobuy import tables
from cobuy.config import Settings
from cobuy.engine.blocks import Engine
from cobuy.graph.build import build_graph, require_interest
from cobuy.graph.log import read_log
from cobuy.graph.users import Users
from cobuy.ingest.catalog.described import DESCRIBED
from cobuy.ingest.catalog.known import Catalog
from cobuy.models import model_of
from cobuy.recommend import item_rows, rows
from cobuy.recommend.placement import MAIN
from cobuy.recommend.recommender import Recommender
from cobuy.recommend.relations import make_relations
from cobuy.recommend.rules import make_rules
from cobuy.spark.arrow import from_table
from cobuy.spark.steps import step

START = datetime(2025, 1, 1, tzinfo=UTC)


def event(user, item, kind="purchase", day=None, **more):
    time = None if day is None else START + timedelta(days=day)
    return {"user_id": user, "item_id": item, "event": kind, "timestamp": time, **more}


def purchases(**histories):
    return [event(user, item) for user, items in histories.items() for item in items.split()]


def from_matrix(matrix):
    return [event(f"u{user:03}", f"i{item:03}") for user, item in zip(*matrix.nonzero(), strict=True)]


def two_tastes(users=300, items=60, seed=0):
    """Even users mostly like even items, and odd users odd ones. Each visit is one basket."""
    rng, events = np.random.default_rng(seed), []
    for user in range(users):
        odds = np.where(np.arange(items) % 2 == user % 2, 20, 1) / np.arange(5, items + 5)
        for place, item in enumerate(
            rng.choice(items, rng.integers(3, 12), replace=False, p=odds / odds.sum())
        ):
            day, kind = (
                10 * (place // 2) + user % 50 + rng.random() / 100,
                rng.choice(["purchase", "view", "cart"], p=[0.7, 0.2, 0.1]),
            )
            events.append(event(f"u{user}", f"i{item}", str(kind), day, basket_id=f"{user}-{place // 2}"))
    return events


def catalog(**items):
    """Each item is a dict of its title, in_stock, and features."""
    listed = [
        {
            "item_id": item,
            "title": about.get("title"),
            "in_stock": about.get("in_stock"),
            "features": [
                (name, value.split("|")) for name, value in about.items() if name not in ("title", "in_stock")
            ],
        }
        for item, about in items.items()
    ]
    return pa.Table.from_pylist(listed, tables.CATALOG).append_column("listed", pa.repeat(True, len(listed)))


def settings(**values):
    return Settings().changed({key.replace("__", "."): value for key, value in values.items()})


def log_of(spark, events, items=None, chosen=None, partitions=1, as_of=None):
    chosen = chosen or Settings()
    given = from_table(spark, pa.Table.from_pylist(events, tables.EVENTS)).distinct().repartition(partitions)
    return read_log(
        given.localCheckpoint(),
        Catalog(items or catalog(), DESCRIBED.empty_table(), chosen),
        chosen.graph,
        as_of,
    )


def graph_of(spark, events, items=None, chosen=None, engine=None, **more):
    """Its frames are computed once, as if they had been staged."""
    chosen = chosen or Settings()
    with step(spark, "test"):
        graph = build_graph(
            engine or Engine.of(spark, chosen.engine), log_of(spark, events, items, chosen, **more), chosen
        )
        graph.frame = GraphFrame(graph.frame.vertices.localCheckpoint(), graph.frame.edges.localCheckpoint())
    return require_interest(graph)


def lists_of(graph, chosen):
    """Each user's rows of `recommendations`."""
    fitted = Recommender.fit(graph, model_of(chosen))
    lists = fitted.ranker().lists({MAIN: fitted.main}).map(lambda made: made[MAIN])
    return _grouped(
        rows.recommendations(Users.of_graph(graph), lists, chosen.model.name, "run"),
        lambda row: row["user_id"],
    )


def relations_of(graph, chosen):
    """The rows of `similar_items`, by relation and item."""
    found = item_rows.similar_items(graph, make_relations(graph, make_rules(graph, chosen), chosen), "run")
    return _grouped(found, lambda row: (row["relation"], row["item_id"]))


def ids(listed, column="item_id"):
    return " ".join(row[column] for row in listed)


def _grouped(blocks, key):
    groups = defaultdict(list)
    for table in blocks.collect():
        for row in table.to_pylist():
            groups[key(row)].append(row)
    return dict(groups)
