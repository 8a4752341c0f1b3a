from collections import defaultdict

import numpy as np
import pytest

from cobuy.errors import CobuyError
from cobuy.evaluate.trial import hold_out
from cobuy.graph.splits import choose_split
from cobuy.graph.timeline import DAY, to_micros
from cobuy.pipeline.experiment import trial_of, validation_of
from small_shops import START, event, graph_of, lists_of, log_of, purchases, settings, two_tastes

DAILY = [event(f"u{user}", f"i{(user + day) % 30}", day=day) for user in range(12) for day in range(20)]


def held_days(spark, events, **values):
    """The days of each user's held-out events."""
    log, found = log_of(spark, events), defaultdict(list)
    sides = choose_split(log, settings(**values).evaluate).sides
    for block in log.blocks.map(lambda block: block.where(sides(block)[1])).collect():
        for user, time in zip(block.user, block.time, strict=True):
            found[block.users[user].as_py()].append((time - to_micros(START)) // DAY)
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
    earlier, note = hold_out(log, settings())
    assert earlier is None
    assert "gives 1 test users, and it takes 10" in note
    with pytest.raises(CobuyError, match="needs times"):
        hold_out(log, settings(evaluate__split="time"))


def test_nothing_after_the_cutoff_reaches_the_evaluated_model(spark):
    past = two_tastes()
    bought = sum(row["event"] == "purchase" for row in past)
    future = [event(f"u{user}", "i59" if user % 2 else "unheard of", day=120) for user in range(bought // 9)]
    future += [event("u0", row["item_id"], "return", 120) for row in past if row["user_id"] == "u0"]

    evaluated = trial_of(log_of(spark, past + future), settings()).graph

    assert lists_of(evaluated, settings()) == lists_of(graph_of(spark, past), settings())


def test_many_test_users_are_sampled(spark):
    log = log_of(spark, [event(f"u{user}", f"i{day}", day=day) for user in range(1000) for day in (0, 1)])

    def tested(**values):
        return sum(np.count_nonzero(held.wanted) for held in trial_of(log, settings(**values)).held.collect())

    assert tested() == 1000
    assert 160 < tested(evaluate__max_users=200) < 240


def test_tuning_validates_on_events_before_the_test_ones(spark):
    validation = validation_of(log_of(spark, DAILY), settings())
    assert validation.graph.metadata.end == to_micros(START) + 15 * DAY
    assert np.concatenate([held.wanted for held in validation.held.collect()]).tolist() == [2] * 12
