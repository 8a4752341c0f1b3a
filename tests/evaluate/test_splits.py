from collections import defaultdict

import numpy as np
import pytest
from scipy.sparse import vstack

from cobuy.engine import csr
from cobuy.engine.blocks import Engine
from cobuy.errors import CobuyError
from cobuy.evaluate.trial import TooSmallError, Trial
from cobuy.graph.cuts import choose_cuts
from cobuy.graph.splits import split_log, validation_pairs
from cobuy.ingest.cleaning.times import DAY
from cobuy.ingest.period import to_micros
from cobuy.pipeline.experiment import trial_of, validation_of
from cobuy.spark.steps import step
from small_shops import START, event, graph_of, lists_of, log_of, purchases, settings, two_tastes

DAILY = [event(f"u{user}", f"i{(user + day) % 30}", day=day) for user in range(12) for day in range(20)]


@pytest.fixture(autouse=True)
def caches(spark):
    with step(spark, "test"):
        yield


def held_days(spark, events, **values):
    """The days of each user's held-out events."""
    test, found = split_log(log_of(spark, events), settings(**values).evaluate).test, defaultdict(list)
    for user, time in test.events.selectExpr("user_id", "unix_micros(timestamp)").collect():
        found[user].append((time - to_micros(START)) // DAY)
    return {user: sorted(days) for user, days in found.items()}


def test_one_cutoff_holds_out_the_latest_tenth_whatever_strays_there_are(spark):
    strays = [event("u0", "i0", day=27_000), event("u1", "i0", day=-20_089)]
    assert held_days(spark, DAILY + strays) == {f"u{user}": [18, 19] for user in range(12)}


def test_leave_last_out_never_takes_a_whole_history(spark):
    assert held_days(spark, [*DAILY, event("one", "i0", day=3)], evaluate__split="last") == {
        f"u{user}": [19] for user in range(12)
    }


def test_a_random_split_takes_a_share_and_depends_only_on_its_seed(spark):
    first = held_days(spark, DAILY, evaluate__split="random", evaluate__share=0.25)
    assert {len(days) for days in first.values()} == {5}
    assert held_days(spark, DAILY[::-1], evaluate__split="random", evaluate__share=0.25) == first
    assert held_days(spark, DAILY, evaluate__split="random", evaluate__share=0.25, evaluate__seed=1) != first


def test_a_small_or_timeless_log_says_why_it_is_not_split(spark):
    log = log_of(spark, purchases(ann="A B", bob="A"))
    with pytest.raises(TooSmallError, match="gives 1 test users, and it takes 10"):
        trial_of(log, settings())
    with pytest.raises(CobuyError, match="needs times"):
        trial_of(log, settings(evaluate__split="time"))


@pytest.mark.slow
def test_nothing_after_the_cutoff_reaches_the_evaluated_model(spark):
    past = two_tastes()
    bought = sum(row["event"] == "purchase" for row in past)
    future = [event(f"u{user}", "i59" if user % 2 else "unheard of", day=120) for user in range(bought // 9)]
    future += [event("u0", row["item_id"], "return", 120) for row in past if row["user_id"] == "u0"]
    future += [event("u2", "i58", day=27_000)]  # a stray time is no earlier one

    evaluated = trial_of(log_of(spark, past + future), settings()).graph

    assert lists_of(evaluated, settings()) == lists_of(graph_of(spark, past), settings())


def test_a_crawler_neither_moves_the_cutoff_nor_is_tested(spark):
    chosen = settings(graph__max_items_per_user=25)
    crawl = [event("bot", f"i{item}", day=19.5) for item in range(30)]

    trial = trial_of(log_of(spark, DAILY + crawl, chosen=chosen), chosen)

    assert np.concatenate([held.relevant for held in trial.held.collect()]).tolist() == [2] * 12


def test_many_test_users_are_sampled(spark):
    log = log_of(spark, [event(f"u{user}", f"i{day}", day=day) for user in range(1000) for day in (0, 1)])

    def tested(**values):
        return sum(
            np.count_nonzero(held.relevant) for held in trial_of(log, settings(**values)).held.collect()
        )

    assert tested() == 1000
    assert 160 < tested(evaluate__max_users=200) < 240


def test_nobody_who_taught_a_blend_is_tested_on_it(spark, monkeypatch):
    monkeypatch.setattr("cobuy.graph.cuts._MOST_BY_TIME", 100)
    events = [event(f"u{user}", f"i{day}", day=day) for user in range(1000) for day in range(4)]
    chosen = choose_cuts(graph_of(spark, events))
    split = split_log(log_of(spark, events), settings().evaluate)

    trial = Trial.of(Engine.of(spark), split, settings(), taught=chosen.rate)

    is_tested = np.concatenate([held.relevant > 0 for held in trial.held.collect()])
    has_taught = np.any(
        [np.concatenate([csr.lengths(each.hits) > 0 for each in cut.collect()]) for cut in chosen.cuts],
        axis=0,
    )
    assert 10 < has_taught.sum() < 100
    assert (is_tested != has_taught).all()


def test_tuning_validates_on_events_before_the_test_ones(spark):
    validation = validation_of(log_of(spark, DAILY), settings())
    assert validation.graph.metadata.end == to_micros(START) + 15 * DAY
    assert np.concatenate([held.relevant for held in validation.held.collect()]).tolist() == [2] * 12


def test_validation_takes_the_latest_of_the_strongest_kind_and_never_a_whole_history(spark):
    events = [
        event("ann", "A", day=1),
        event("ann", "B", day=2),
        event("ann", "C", day=2),
        event("ann", "D", "view", 3),
    ]
    events += [event("bob", "A", day=1), event("bob", "B", "view", 2)]
    events += [
        event("cy", "A", day=1),
        event("cy", "A", "view", 0),
        event("dee", "A", day=1),
        event("dee", "B", day=1),
    ]
    graph = graph_of(spark, events)

    assert csr.lengths(csr.typed(vstack(validation_pairs(graph, 0).collect()))).tolist() == [1, 1, 0, 1]
