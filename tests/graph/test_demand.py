import numpy as np
import pyarrow as pa
import pytest

from cobuy.graph.demand import best_forecast, trend
from cobuy.graph.log import Period
from cobuy.ingest.cleaning.times import DAY
from cobuy.recommend.best_sellers import best_seller_tables
from cobuy.recommend.popularity import popularity_of
from cobuy.recommend.rules import make_rules
from small_shops import event, graph_of, ids, settings


def sold(item, days, per_day):
    return [event(f"{item}-{day}-{place}", item, day=day) for day in days for place in range(per_day)]


def test_best_sellers_follow_the_season_and_no_wholesaler(spark):
    events = sold("bunting", range(40), 10) + sold("candle", range(40, 70), 5) + sold("tea", range(70), 2)
    events += [event(None, "tinsel", day=67 + order % 3, basket_id=str(order)) for order in range(12)]
    events += [event("wholesaler", "crate", day=60 + hour / 24) for hour in range(200)]
    events += [event(f"regular{user}", "milk", day=day) for user in range(9) for day in range(0, 70, 3)]
    graph, chosen = graph_of(spark, events), settings(rules__discontinued_days=0)

    made = best_seller_tables(graph, make_rules(graph, chosen), chosen, "run")
    best = ids(made["popular_items"].to_pylist()).split()
    assert (best[0], best[-1]) == ("candle", "crate")
    assert best.index("tea") < best.index("bunting")
    assert ids(made["trending_items"].to_pylist()) == "tinsel"


def test_a_tiny_log_keeps_its_plain_counts(spark):
    graph = graph_of(spark, sold("old", range(20), 2) + sold("new", range(20, 50), 1))
    assert popularity_of(graph.item_stats).tolist() == [40, 30]


def test_an_item_that_was_only_seen_ranks_below_one_that_sold_long_ago():
    stats = {"buyers": [1, 0, 0], "guest_orders": [0, 0, 0], "users": [1, 50, 9], "demand": [0.001, 0, 0]}
    old, seen, glimpsed = popularity_of(pa.table(stats))
    assert old > seen > glimpsed > 0


def test_a_forecast_is_judged_by_its_proportions():
    forecasts = np.array([[0, 0, 0], [3, 2, 1], [10, 20, 30], [1, 2, 3]], float)
    assert best_forecast(list(forecasts), np.array([1, 2, 4])) == 2
    assert best_forecast(list(forecasts), np.zeros(3)) == 0


@pytest.mark.parametrize(
    ("latest", "previous", "past", "rising"),
    [
        ([30, 970], [10, 990], [40, 3960], [True, False]),
        ([20, 2000], [10, 1000], [40, 4000], [False, False]),  # the whole shop doubled
        ([50, 100], [50, 1000], [200, 4000], [False, False]),  # the rest of the shop fell
        ([30, 970], [0, 1000], [120, 3880], [False, False]),  # back in stock
        ([30, 970], [30, 970], [30, 3970], [False, False]),  # it rose a period ago
        ([2, 998], [0, 1000], [0, 4000], [False, False]),  # chance
        ([30, 970], [0, 0], [0, 0], [False, False]),  # the shop has no past
    ],
)
def test_an_item_trends_when_it_beats_its_own_past(latest, previous, past, rising):
    assert (trend(*map(np.array, (latest, previous, past))) > 0).tolist() == rising


@pytest.mark.parametrize(
    ("days", "per_day", "length"), [(100, 500, 7), (9, 5000, 3), (1000, 50, 20), (200, 1, 20)]
)
def test_the_latest_period_is_a_week_unless_the_log_is_short_or_slow(days, per_day, length):
    assert Period.latest(dict.fromkeys(range(days), per_day), days * DAY - 1).length == length * DAY
