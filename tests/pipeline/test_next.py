"""A grocer's shop, whose customers come back: reorders, placements, `score`, `audience` and the API."""

import csv
import random
import shutil
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

import pytest

from cobuy import api
from cobuy.errors import CobuyError
from cobuy.query.users import show_user
from cobuy.query.why import show_why
from cobuy.store.delta import Table
from cobuy.store.location import Location
from commands import cobuy, lists, read

pytestmark = pytest.mark.usefixtures("spark")
START, DAYS, CUSTOMERS, ITEMS = datetime(2024, 1, 1, 12, tzinfo=UTC), 90, 150, 200
SETTINGS = """
recommend.k = 10
rules.deny = ["i1"]
[placements.again]
k = 3
exclude = "none"
[placements.staples]
k = 1
rules.repeat_rate = 0.1
[placements.narrow]
k = 4
rules.allow = ["aisle=a7"]
"""


def orders():
    """Each customer buys two staples every week, and one of their aisle's items. Every tenth stops halfway."""
    for customer in range(CUSTOMERS):
        rng, aisle = random.Random(customer), customer % 5
        staples = rng.sample(range(20 * aisle, 20 * aisle + 20), 2)
        for day in range(customer % 7, DAYS if customer % 10 else DAYS // 2, 7):
            other = 20 * aisle + int(20 * rng.random() ** 1.5) if rng.random() < 0.8 else rng.randrange(ITEMS)
            for item in {*staples, other}:
                yield f"c{customer}", f"i{item}", START + timedelta(days=day)


ORDERS = list(orders())
BOUGHT = Counter(row[:2] for row in ORDERS)


def write(file, header, rows):
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows([header.split(), *rows])
    return file


def rows_of(file):
    with file.open() as stream:
        return list(csv.DictReader(stream))


def by_user(rows):
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: int(row["rank"])):
        groups[row["user_id"]].append(row)
    return groups


def aisle(item):
    return int(item[1:]) // 20


@pytest.fixture(scope="module")
def nights(spark, tmp_path_factory):
    """OUT after two nights, and the first night's lists."""
    folder = tmp_path_factory.mktemp("grocer")
    (folder / "shop.toml").write_text(SETTINGS)
    catalog = write(folder / "items.csv", "item_id aisle", [(f"i{n}", f"a{n // 20}") for n in range(ITEMS)])
    events, out = write(folder / "events.csv", "user_id item_id timestamp", ORDERS), folder / "out"
    flags = ["--out", out, "--config", folder / "shop.toml"]
    earlier = ["--as-of", f"{START + timedelta(days=DAYS - 1):%F}", "--set", "evaluate.enabled=false"]
    assert cobuy("run", "--events", events, "--items", catalog, *flags, *earlier) == 0
    first = read(out, "recommendations")
    assert cobuy("run", *flags) == 0
    return out, first


@pytest.fixture(scope="module")
def out(nights):
    return nights[0]


def test_reorders_lead_with_the_staples_and_say_when_they_are_due(out):
    reorders, last = by_user(read(out, "reorders")), {row[:2]: row[2] for row in ORDERS}
    rows = [row for listed in reorders.values() for row in listed]

    assert all(row["orders"] == BOUGHT[row["user_id"], row["item_id"]] > 0 for row in rows)
    assert all(row["last_at"] == last[row["user_id"], row["item_id"]] for row in rows)
    assert "i1" not in {row["item_id"] for row in rows}
    weekly = [listed[0]["due_at"] - listed[0]["last_at"] == timedelta(days=7) for listed in reorders.values()]
    assert sum(weekly) == CUSTOMERS

    habit = "bought 13 times, about every 7 days, last 3 days ago"
    assert show_user(out, "c2").parts["reorders"]["habit"][0].as_py() == habit
    assert (
        show_why(out, "c2", reorders["c2"][0]["item_id"]).notes[1].endswith(f"1 of their reorders: {habit}.")
    )


def test_each_placement_has_its_own_length_exclusions_and_rules(out):
    rows = read(out, "placements")
    again, narrow = ([row for row in rows if row["placement"] == name] for name in ("again", "narrow"))

    assert not {(row["user_id"], row["item_id"]) for row in read(out, "recommendations")} & set(BOUGHT)
    assert len(again) == 3 * CUSTOMERS
    assert all(BOUGHT[row["user_id"], row["item_id"]] > 5 for row in again if row["rank"] == 1)
    staples = [BOUGHT[row["user_id"], row["item_id"]] for row in rows if row["placement"] == "staples"]
    assert sum(orders > 5 for orders in staples) > 0.9 * CUSTOMERS
    assert len(narrow) == 4 * CUSTOMERS
    assert {(aisle(row["item_id"]), row["source"]) for row in narrow} == {(7, "hybrid")}
    assert "i1" not in {row["item_id"] for row in rows}


def test_each_question_is_measured_beside_its_baseline(nights):
    out, first = nights
    found = {(row["model"], row["metric"]): row["value"] for row in read(out, "metrics")}

    assert found["hybrid", "new_ndcg"] > 2 * found["popular", "new_ndcg"] > 0
    assert found["hybrid", "repeat_mrr"] == found["frequent", "repeat_mrr"] == pytest.approx(1)
    assert found["placement:again", "ndcg"] > 0.7 > found["placement:narrow", "ndcg"]
    assert found["related", "page_ndcg"] > 2 * found["popular", "page_ndcg"] > 0

    today = START + timedelta(days=DAYS - 1)
    new = {row[:2] for row in ORDERS if row[2] == today and BOUGHT[row[:2]] == 1}
    ranks = {(row["user_id"], row["item_id"]): row["rank"] for row in first}
    assert found["served", "live_mrr"] == pytest.approx(
        sum(1 / ranks.get(pair, 1e99) for pair in new) / len(new)
    )


def test_an_idle_customers_list_hardly_changes_overnight(nights):
    out, first = nights
    active = {user for user, _, time in ORDERS if time == START + timedelta(days=DAYS - 1)}
    before, after = (
        {(row["user_id"], row["item_id"]): row["score"] for row in rows if row["user_id"] not in active}
        for rows in (first, read(out, "recommendations"))
    )
    assert len(after.keys() - before.keys()) < 0.06 * len(after)
    assert sum(after.get(pair) == score for pair, score in before.items()) > len(before) / 2


def test_score_adds_events_to_what_is_known_and_stores_nothing(out, tmp_path):
    served, files = by_user(read(out, "recommendations")), sorted(out.rglob("*"))
    best = served["c5"][0]["item_id"]
    again = [row for row in ORDERS if row[0] == "c12"][-2:]  # active, so their list was not steadied
    events = [
        ("=fresh", "i41", ""),
        ("=fresh", "i42", ""),
        ("c5", best, ""),
        ("lost", "unheard-of", ""),
        *again,
    ]
    log = write(tmp_path / "new.csv", "user_id item_id timestamp", events)

    assert cobuy("score", "--events", log, "--out", out, "--to", tmp_path / "lists.csv") == 0

    found = by_user(rows_of(tmp_path / "lists.csv"))
    assert {user: len(listed) for user, listed in found.items()} == dict.fromkeys(
        ["'=fresh", "c12", "c5", "lost"], 10
    )
    assert {aisle(row["item_id"]) for row in found["'=fresh"][:5]} == {2}
    assert not any(row["item_id"] == best or ("c5", row["item_id"]) in BOUGHT for row in found["c5"])
    assert [row["item_id"] for row in found["c12"]] == [row["item_id"] for row in served["c12"]]
    assert {row["source"] for row in found["lost"]} == {"popular"}
    assert sorted(out.rglob("*")) == files


def test_score_ranks_given_pairs(spark, out, tmp_path):
    staple = by_user(read(out, "reorders"))["c3"][0]["item_id"]
    pairs = write(
        tmp_path / "pairs.csv", "user_id item_id", [("c3", item) for item in ("new", "i199", "i1", staple)]
    )

    assert cobuy("score", "--candidates", pairs, "--out", out, "--to", tmp_path / "ranked") == 0

    ranked = by_user(row.asDict() for row in spark.read.format("delta").load(f"{tmp_path}/ranked").collect())[
        "c3"
    ]
    assert [row["item_id"] for row in ranked] == [staple, "i199", "new"]


def test_an_audience_has_the_taste_lacks_the_item_and_still_shops(out, tmp_path):
    assert (
        cobuy("audience", "i10", "i30", "--each", "--size", 5, "--out", out, "--to", tmp_path / "a.csv") == 0
    )

    rows = rows_of(tmp_path / "a.csv")
    assert [(row["audience"], row["rank"]) for row in rows] == [
        (i, r) for i in ("i10", "i30") for r in "12345"
    ]
    for row in rows:
        assert (row["user_id"], row["audience"]) not in BOUGHT
        assert int(row["user_id"][1:]) % 5 == aisle(row["audience"])
        assert int(row["user_id"][1:]) % 10


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("audience i2 --size 5 --to OUT/recommendations", "belongs to the run"),
        ("audience i2 --size 5 --to OUT/..", "neither a Delta table nor"),
        ("audience nothing --size 5 --to OUT/../a.csv", "No item matches nothing"),
        ("audience i1 --size 5 --to OUT/../a.csv", "block all of these items (denied)"),
        ("score --events OUT/../events.csv --to OUT/../events.csv", "is an input"),
        ("score --events OUT/../events.csv --to OUT/../a.csv --placement top", "has: again, staples, narrow"),
        (
            "score --events OUT/../events.csv --to OUT/../a.csv --set recommend.k=2",
            "served run's recommend.k",
        ),
    ],
)
def test_a_mistake_is_refused_in_one_message(out, capsys, words, message):
    assert cobuy(*words.replace("OUT", str(out)).split(), "--out", out) == 2
    assert message in capsys.readouterr().err


def test_a_republish_that_only_blocks_keeps_the_other_users_lists(out, tmp_path, monkeypatch):
    monkeypatch.setattr("cobuy.pipeline.kept.KEPT_FROM", 0)
    copy, names = shutil.copytree(out, tmp_path / "out"), ("recommendations", "reorders", "placements")

    def tables():
        return {name: by_user(row | {"run_id": ""} for row in read(copy, name)) for name in names}

    before, edges = tables(), Table(Location.of(copy), "edges").version()
    holders = {
        user
        for name in names
        for user, rows in before[name].items()
        for row in rows
        if row["item_id"] == "i25"
    }
    assert 10 < len(holders) < CUSTOMERS / 2

    assert cobuy("republish", "--out", copy, "--set", "rules.deny=i1,i25") == 0

    after = tables()
    for name in names:
        assert "i25" not in {row["item_id"] for row in read(copy, name)}
        assert len({row["run_id"] for row in read(copy, name)}) == 1
        assert {user for user in before[name] if after[name][user] != before[name][user]} <= holders
    assert {len(rows) for rows in after["recommendations"].values()} == {10}
    assert {row["source"] for user in holders for row in after["recommendations"][user]} == {"hybrid"}
    assert Table(Location.of(copy), "edges").version() == edges

    assert cobuy("republish", "--out", copy, "--set", "rules.deny=i1") == 0
    assert lists(copy) == lists(out)


def test_the_served_model_opens_in_python_and_an_erased_customer_gets_nothing(spark, out, tmp_path):
    found = api.load(spark, out).recommendations().collect()
    assert {(row.user_id, row["rank"]): (row.item_id, row.score) for row in found} == lists(out)

    copy = shutil.copytree(out, tmp_path / "out")
    assert cobuy("forget", "c3", "--out", copy) == 0
    model = api.load(spark, copy)
    assert "c3" not in {row["user_id"] for name in ("reorders", "placements") for row in read(copy, name)}
    assert {row.user_id for row in model.recommendations(["c3", "c4"], placement="again").collect()} == {"c4"}
    with pytest.raises(CobuyError, match="is not empty"):
        model.save(copy)


@pytest.mark.slow
def test_a_run_replaces_served_lists_that_are_damaged(out, tmp_path, capsys):
    copy = shutil.copytree(out, tmp_path / "out")
    for file in (copy / "recommendations").glob("*.parquet"):
        file.write_bytes(b"junk")

    assert (
        cobuy("run", "--out", copy, "--config", out.parent / "shop.toml", "--set=evaluate.enabled=false") == 0
    )
    assert "goes on without them" in capsys.readouterr().err
    assert len(lists(copy)) == 10 * CUSTOMERS
