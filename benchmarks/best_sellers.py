"""How many of the next week's order lines each ranking's top 10 covers, as of some dates.

python benchmarks/best_sellers.py OUT 2011-10-01 2011-11-01 ...    (OUT holds the ingested log)
"""

import sys
from datetime import UTC, datetime, timedelta

from pyspark.sql import functions as F

from cobuy.config import Settings
from cobuy.engine.blocks import Engine
from cobuy.graph.build import build_graph
from cobuy.graph.log import read_log
from cobuy.pipeline.experiment import opened_log
from cobuy.recommend.best_sellers import best_seller_tables
from cobuy.recommend.rules import make_rules
from cobuy.spark.steps import step
from cobuy.store.location import Location
from cobuy.tables import EVENT, ITEM, PURCHASE, TIME

WEEK, TOP = timedelta(days=7), 10


def lines_of(log, start, end):
    sales = log.events.where((F.col(EVENT) == PURCHASE) & (F.col(TIME) >= start) & (F.col(TIME) < end))
    return dict(sales.groupBy(ITEM).count().collect())


def coverage(log, settings, date):
    """The lines that popular_items, a 7-day count and an all-time count cover, and the trending items."""
    earlier = read_log(log.events, log.catalog, settings.graph, date)
    graph = build_graph(Engine.of(log.events.sparkSession, settings.engine), earlier, settings)
    rules, ids = make_rules(graph, settings), graph.item_keys.to_pylist()
    allowed = [ids[number] for number in rules.popular]
    last_week, next_week = lines_of(log, date - WEEK, date), lines_of(log, date, date + WEEK)
    ever = graph.item_stats["buyers"].to_numpy() + graph.item_stats["guest_orders"].to_numpy()
    counts = (last_week, dict(zip(ids, ever, strict=True)))
    rankings = [allowed, *(sorted(allowed, key=lambda id: (-each.get(id, 0), id)) for each in counts)]
    trending = best_seller_tables(graph, rules, settings, "")["trending_items"]
    return [*(sum(next_week.get(id, 0) for id in ranking[:TOP]) for ranking in rankings), len(trending)]


if __name__ == "__main__":
    out, *dates = sys.argv[1:]
    print("as of", "popular_items", "7 days", "all time", "trending items", sep="\t")
    with opened_log(Location.of(out), Settings(), [], None, None, verbose=False) as log:
        for date in dates:
            with step(log.events.sparkSession, date):
                found = coverage(log, Settings(), datetime.fromisoformat(date).replace(tzinfo=UTC))
            print(date, *found, sep="\t", flush=True)
