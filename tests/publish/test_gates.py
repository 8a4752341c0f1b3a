from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from cobuy.config.production import GateSettings
from cobuy.errors import GateError
from cobuy.publish import freshness, invariants

MONDAY = date(2024, 1, 1)


def lists(*rows):
    return [dict(zip(("user_id", "rank", "item_id", "score", "source"), row, strict=True)) for row in rows]


def ndcg(ours, popular, error=0.005):
    values = {"hybrid": ours, "popular": popular}
    return [
        {"model": model, "metric": "ndcg", "k": 20, "value": value, "standard_error": error}
        for model, value in values.items()
    ]


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        (lists(("a", 1, "x", 2.0, "item"), ("a", 1, "y", 1.0, "item")), "break the ranks"),
        (lists(("a", 1, "x", 2.0, "item"), ("a", 2, "x", 1.0, "item")), "repeat an item"),
        (lists(("a", 1, "x", 1.0, "item"), ("a", 2, "y", 2.0, "item")), "score above"),
        (lists(("a", 1, "x", 2.0, "popular"), ("a", 2, "y", 1.0, "item")), "follow a fallback"),
        (lists(*(("a", n, str(n), 1.0, "item") for n in (1, 2, 3))), "rank beyond 2"),
        (lists(*((user, 1, item, 1.0, "item") for user, item in ("ax", "bx", "ay"))), "second list"),
        (lists(("a", 1, "x", float("nan"), "item")), "no finite score"),
        (lists((None, 1, "x", 1.0, "item")), "lack an id"),
        (lists(("a", 1, "recalled", 1.0, "item")), "blocked item"),
    ],
)
def test_each_broken_list_is_named(shop, rows, fault):
    work = shop.stage("mon", recommendations=rows, blocked_items=[{"item_id": "recalled"}])
    (found,) = invariants.faults(shop.spark, work, 2, len(rows))
    assert fault in found


def test_sound_lists_pass_however_they_are_cut_into_batches(shop, monkeypatch):
    rows = [[(user, 1, "x", 1.0, "item"), (user, 2, "y", 9.0, "popular")] for user in "abcde"]
    work = shop.stage("mon", recommendations=lists(*(row for pair in rows for row in pair)))
    for size in (1, 3, 5, 10):
        monkeypatch.setattr(invariants, "_BATCH_ROWS", size)
        assert invariants.faults(shop.spark, work, 2, 10) == []


def test_large_lists_are_checked_by_spark_and_a_lost_file_shows(spark, shop, monkeypatch):
    monkeypatch.setattr(invariants, "_DRIVER_BYTES", 0)
    assert invariants.faults(spark, shop.stage("mon"), 1, 6) == [
        "2 rows of recommendations rank beyond 1",
        "recommendations has 4 rows on disk, but its stage wrote 6",
    ]


@pytest.mark.parametrize(("count", "gate"), [("listed_users", "users"), ("listed_items", "coverage")])
def test_a_collapse_fails_but_a_dip_or_a_small_log_does_not(shop, count, gate):
    for day, value in enumerate([30, 3, 1000, 800]):
        shop.run(f"day{day}", counts={count: value})
    with pytest.raises(GateError, match=f"{gate}: 300 .* against 800 in run day3"):
        shop.run("day4", counts={count: 300})


def test_accuracy_must_be_clearly_lower_to_fail(shop):
    tested = {"test_users": 500}
    shop.run("few", metrics=ndcg(0.0, 0.2), counts={"test_users": 20})
    shop.run("noisy", metrics=ndcg(0.05, 0.1, error=0.02), counts=tested)
    with pytest.raises(GateError, match=r"NDCG 0\.0500, against 0\.1000 for recent best sellers"):
        shop.run("poor", metrics=ndcg(0.05, 0.1), counts=tested)
    frequent = {"model": "frequent", "metric": "ndcg", "k": 20, "value": 0.4}
    with pytest.raises(GateError, match=r"against 0\.4000 for customers' own most frequent items"):
        shop.run("habits", metrics=[*ndcg(0.2, 0.1), frequent], counts=tested)
    shop.run("good", metrics=ndcg(0.3, 0.1), counts=tested)
    with pytest.raises(GateError, match=r"NDCG 0\.1200, against 0\.3000 for run good"):
        shop.run("worse", metrics=ndcg(0.12, 0.1), counts=tested)
    shop.run("other-split", metrics=ndcg(0.12, 0.1), counts=tested, settings={"evaluate.split": "last"})


def trade(length, mean=500, closed=()):
    """Seeded, bursty daily counts from a Monday on. `closed` are weekdays."""
    counts = np.random.default_rng(0).negative_binomial(8, 8 / (8 + mean), length)
    days = {MONDAY + timedelta(n): int(count) for n, count in enumerate(counts)}
    return {day: count for day, count in days.items() if count and day.weekday() not in closed}


def passes(days, day_number, **limits):
    as_of = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(day_number)
    known = {day: count for day, count in days.items() if day < as_of.date()}
    return tuple(
        gate(known, as_of, GateSettings(**limits))[0] for gate in (freshness.is_recent, freshness.is_complete)
    )


@pytest.mark.parametrize("days", [trade(120), trade(120, closed=(5, 6)), trade(120, 12), trade(120, 0.4)])
def test_a_healthy_shop_passes_every_night(days):
    assert {passes(days, night) for night in range(1, 121)} == {(True, True)}


def test_one_missing_export_fails_unless_the_shop_was_closed():
    assert passes(trade(60), 61) == (False, True)
    assert passes(trade(60), 61, grace_days=1) == (True, True)
    assert passes(trade(60), 61, closed_dates=[MONDAY + timedelta(60)]) == (True, True)
    weekdays = trade(63, closed=(5, 6))
    assert [passes(weekdays, night)[0] for night in (63, 64)] == [
        True,
        False,
    ]  # Monday morning, Tuesday morning


def test_last_years_holiday_is_expected_again():
    days = {day: count for day, count in trade(500).items() if not (day.month == 3 and 10 <= day.day <= 19)}
    assert {passes(days, night) for night in range(430, 450)} == {(True, True)}


def test_even_a_sparse_log_goes_stale():
    assert passes(trade(120, 0.4), 200) == (False, True)


def test_a_truncated_export_fails_the_run_only_with_an_as_of_time(shop):
    days = trade(60) | {MONDAY + timedelta(60): 12}
    rows = pa.table({"day": list(days), "events": list(days.values())})
    for run_id, as_of in {"untimed": None, "timed": datetime(2024, 3, 2, 3, tzinfo=UTC)}.items():
        (shop.stage(run_id, as_of=as_of).folder("graph") / "days.parquet").write_parquet(rows)
    shop.publish("untimed")
    with pytest.raises(GateError, match="volume: 2024-03-01 has 12 events"):
        shop.publish("timed")


def test_a_backfill_is_served_only_by_force(shop):
    noon = datetime(2024, 3, 2, 12, tzinfo=UTC)
    shop.run("untimed", counts={"last_event_at": int(noon.timestamp())})
    with pytest.raises(GateError, match="backfill: this run is as of 2024-03-02 00:00"):
        shop.run("early", as_of=noon.replace(hour=0))
    shop.run("sunday", as_of=noon + timedelta(1))
    with pytest.raises(GateError, match="backfill"):
        shop.run("saturday", as_of=noon + timedelta(hours=1))
    shop.publish("saturday", force=True)
    assert shop.column("popular_items", "run_id") == ["saturday"]
