"""Small logs for tests, and the shortest way from one to its lists."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from cobuy import tables
from cobuy.config import Settings
from cobuy.engine.blocks import Engine
from cobuy.graph.build import build_graph
from cobuy.graph.log import shuffle_log
from cobuy.graph.storage import open_graph
from cobuy.models import model_of
from cobuy.recommend import rows
from cobuy.recommend.learning import learn_blend
from cobuy.recommend.lists import make_lists
from cobuy.recommend.relations import make_relations
from cobuy.recommend.rules import make_rules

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


def log_of(spark, events, items=None, chosen=None, partitions=1, engine=None, **more):
    chosen = chosen or Settings()
    parts = [pa.Table.from_pylist(events[first::partitions], tables.EVENTS) for first in range(partitions)]
    given = spark.sparkContext.parallelize(parts, partitions)
    return shuffle_log(
        engine or Engine.of(spark, chosen.engine), given, items or catalog(), chosen.graph, **more
    )


def graph_of(spark, events, items=None, chosen=None, **more):
    return open_graph(build_graph(log_of(spark, events, items, chosen, **more), chosen or Settings()))


def lists_of(graph, chosen):
    """Each user's rows of `recommendations`."""
    fitted, rules = model_of(chosen).fit(graph, chosen), make_rules(graph, chosen)
    lists = make_lists(graph, fitted, learn_blend(graph, chosen)[0], rules, chosen)
    return _grouped(rows.recommendations(graph, lists, chosen.model.name, "run"), lambda row: row["user_id"])


def relations_of(graph, chosen):
    """The rows of `similar_items`, by relation and item."""
    found = rows.similar_items(graph, make_relations(graph, make_rules(graph, chosen), chosen), "run")
    return _grouped(found, lambda row: (row["relation"], row["item_id"]))


def ids(listed, column="item_id"):
    return " ".join(row[column] for row in listed)


def _grouped(blocks, key):
    groups = defaultdict(list)
    for table in blocks.collect():
        for row in table.to_pylist():
            groups[key(row)].append(row)
    return dict(groups)
