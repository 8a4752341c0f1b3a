"""The commands, as a user runs them."""

import json
import random
import re
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from cobuy import api, tables
from cobuy.config import load_settings
from cobuy.demo import write_shop
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.location import Location
from cobuy.store.work import STAGES
from commands import cobuy, lists, read

pytestmark = pytest.mark.usefixtures("spark")
ITEM_MODEL = ["--set", "model.name=item", "--set", "recommend.user_lists=true"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    events, items = write_shop(tmp_path_factory.mktemp("shop"), customers=200)
    return ["--events", events, "--items", items]


@pytest.fixture(scope="module")
def published(spark, inputs, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    assert cobuy("run", *inputs, "--out", out, *ITEM_MODEL) == 0
    return out


def test_the_demo_publishes_every_table_and_beats_popularity(tmp_path, capsys):
    assert cobuy("demo", "--out", tmp_path) == 0

    ndcg = {row["model"]: row["value"] for row in read(tmp_path, "metrics") if row["metric"] == "ndcg"}
    assert ndcg["hybrid"] > 3 * ndcg["popular"] > 0
    assert f"{ndcg['hybrid']:.4f}" in capsys.readouterr().out
    run = runs.served(Location.of(tmp_path))
    assert run.counts["blend_users"] > 500
    assert {"ease", "purchases", "carts", "views", "content", "trend"} <= set(run.weights)
    for name in run.versions:
        assert (
            pa.schema(Table(Location.of(tmp_path), name).open().schema().to_arrow()).names
            == tables.SCHEMAS[name].names
        )
    relations = Counter(row["relation"] for row in read(tmp_path, "similar_items"))
    assert set(relations) == {
        "also_bought",
        "also_viewed",
        "bought_together",
        "similar_content",
        "related",
        "complements",
    }
    assert relations["related"] == 20 * run.counts["items"]


def test_the_stages_one_by_one_equal_a_run_and_refuse_a_mismatch(inputs, published, tmp_path, capsys):
    flags = [*inputs, "--out", tmp_path, "--run-id", "monday", *ITEM_MODEL]
    assert cobuy("graph", *flags) == 2
    assert "Stage ingest of run monday has not finished" in capsys.readouterr().err
    for stage in STAGES:
        if stage == "recommend":
            assert cobuy(stage, *flags, "--set", "recommend.k=3") == 2
            assert "ran with another recommend.k" in capsys.readouterr().err
        assert cobuy(stage, *flags) == 0
    assert lists(tmp_path) == lists(published)


def test_republishing_applies_new_stock_without_fitting(inputs, tmp_path, capsys):
    assert cobuy("run", *inputs, "--out", tmp_path, *ITEM_MODEL, "--set", "evaluate.enabled=false") == 0
    before, best = lists(tmp_path), read(tmp_path, "popular_items")[0]["item_id"]
    (tmp_path / "stock.csv").write_text(f"item_id,in_stock\n{best},false\nP100,true\n")

    assert cobuy("republish", "--out", tmp_path, "--set", "model.name=user") == 2
    assert "cannot change model.name" in capsys.readouterr().err
    assert cobuy("republish", "--out", tmp_path, "--items", tmp_path / "stock.csv") == 0

    after = lists(tmp_path)
    assert len(after) == len(before)
    assert {(u, *row) for (u, _), row in before.items() if row[0] != best} <= {
        (u, *row) for (u, _), row in after.items()
    }
    listed = [item for item, _ in after.values()] + [
        row["similar_item_id"] for row in read(tmp_path, "similar_items")
    ]
    assert best not in listed


def test_user_lists_hold_the_same_items_in_order(published):
    arrays = {
        (row["user_id"], rank): item
        for row in read(published, "user_lists")
        for rank, item in enumerate(row["item_ids"], 1)
    }
    assert arrays == {place: item for place, (item, _) in lists(published).items()}


def test_a_tiny_log_publishes_and_says_why_it_has_no_metrics(tmp_path, capsys):
    (tmp_path / "log.csv").write_text("user_id,item_id\n007,A\n7,A\n7,B\n")
    assert cobuy("run", "--events", tmp_path / "log.csv", "--out", tmp_path / "out") == 0
    assert "No metrics, since the log is too small to split" in capsys.readouterr().out
    assert [(row["user_id"], row["item_id"]) for row in read(tmp_path / "out", "recommendations")] == [
        ("007", "B")
    ]


def test_a_test_file_counts_every_user_and_each_pair_once(tmp_path):
    (tmp_path / "log.csv").write_text("user_id,item_id\nann,A\nbob,A\nbob,B\ncy,C\n")
    (tmp_path / "test.csv").write_text("user_id,item_id\nann,B\nann,B\nann,unknown\nnew,C\n")
    values = ["model.name=item", "recommend.k=1", f"evaluate.test={tmp_path / 'test.csv'}"]
    assert (
        cobuy(
            "run",
            "--events",
            tmp_path / "log.csv",
            "--out",
            tmp_path / "out",
            *(f"--set={value}" for value in values),
        )
        == 0
    )

    found = {
        row["metric"]: row["value"] for row in read(tmp_path / "out", "metrics") if row["model"] == "item"
    }
    assert (found["precision"], found["recall"], found["ndcg"]) == (
        0.5,
        0.25,
        0.5,
    )  # ann: one of two; new: none
    assert len(read(tmp_path / "out", "events")) == 4


def test_compare_agrees_with_the_runs_metrics(published, capsys):
    assert cobuy("compare", "--out", published, "--models", "item,popular", "--format", "json") == 0

    found = json.loads(capsys.readouterr().out)
    overall = {row["model"]: row for row in found if row["history"] == "all"}
    stored = {row["model"]: row["value"] for row in read(published, "metrics") if row["metric"] == "ndcg"}
    assert {model: row["ndcg"] for model, row in overall.items()} == pytest.approx(stored)
    assert overall["item"]["ndcg_low"] < overall["item"]["ndcg"] < overall["item"]["ndcg_high"]
    assert sum(row["users"] for row in found if row["model"] == "item") == 2 * overall["item"]["users"]


def test_tune_improves_on_poor_settings_and_writes_them(inputs, tmp_path, capsys):
    poor = ["--set", "model.name=item", "--set", "similarity.neighbors=1"]
    assert cobuy("tune", *inputs, "--out", tmp_path, *poor, "--trials", 3) == 0
    tuned = load_settings(tmp_path / "tuned.toml")
    assert (tuned.model.name, tuned.similarity.neighbors > 1) == ("item", True)
    assert "After 3 trials" in capsys.readouterr().out


def test_the_python_api_gives_the_commands_lists(spark, inputs, published):
    events, items = (spark.read.csv(str(path), header=True) for path in inputs[1::2])
    model = api.fit(events.repartition(3), items, {"model.name": "item"})

    assert {
        (row.user_id, row.rank): (row.item_id, row.score) for row in model.recommendations().collect()
    } == lists(published)
    assert model.similar_items().count() == len(read(published, "similar_items"))
    assert model.popular_items().first().item_id == read(published, "popular_items")[0]["item_id"]
    assert model.graph.edges.count() == len(read(published, "edges"))


def test_the_graph_loads_with_neighbors_and_single_purchases(spark, published):
    graph = api.load_graph(spark, published, neighbors=True, purchases=True)
    kinds = graph.triplets.groupBy("src.kind", "edge.relationship", "dst.kind").agg(
        F.count("*"), F.count("edge.timestamp")
    )
    found = {tuple(row[:3]): tuple(row[3:]) for row in kinds.collect()}

    bought = sum(row["event"] == "purchase" for row in read(published, "events"))
    similar = sum(row["relation"] == "also_bought" for row in read(published, "similar_items"))
    assert found["user", "PURCHASES", "item"] == (bought, bought)
    assert found["item", "SIMILAR", "item"] == (similar, 0)
    assert found["item", "HAS_FEATURE", "category"] == (288, 0)


def write_retail(file):
    """Made-up rows in Online Retail's layout. Every third item is cheap."""
    rng, lines = (
        random.Random(0),
        ["InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID"],
    )
    for order in range(40):
        time, customer = datetime(2011, 10, 10) + timedelta(days=order), 12000 + rng.randrange(12)
        for item in [22423][: order % 9 == 0] + rng.sample(range(20720, 20750), 4):
            lines.append(
                f"{500000 + order},{item},THING {item},1,{time},{5 if item % 3 else 2}.50,{customer}"
            )
    file.write_text("\n".join(lines))
    return str(file)


def test_the_python_page_runs(spark, published, tmp_path):
    names = {
        "spark": spark,
        "out": published,
        "path": write_retail(tmp_path / "retail.csv"),
        "folder": tmp_path / "model",
    }
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names)

    assert [(row.user_id, row.item_id, row.because_item_id) for row in names["lists"].collect()] == [
        ("cy", "pot", "tea")
    ]
    assert names["next_steps"].first().timestamp.year == 2025
    assert [int(row.item_id) % 3 for row in names["gifts"].collect()] == [0] * 5
    assert 0 < names["mailing"].count() < 12
    assert {row.model for row in names["accuracy"].collect()} == {"hybrid", "popular", "placement:gifts"}


@pytest.mark.parametrize("keys", [["item_id"], ["item_id", "similar_item_id"], ["user_id", "item_id"]])
def test_a_signal_of_ones_own_breaks_a_tie(spark, keys):
    events = spark.createDataFrame(
        [("u1", "A"), ("u2", "X"), ("u3", "Y"), ("u4", "Z")], ["user_id", "item_id"]
    )
    row = {"user_id": "u1", "item_id": "A" if "similar_item_id" in keys else "Z", "similar_item_id": "Z"}
    rows = [[*(row[key] for key in keys), 2.0], [*("X" for _ in keys), 1.0]]
    model = api.fit(events, signals={"mine": spark.createDataFrame(rows, [*keys, "score"])})

    best = model.recommendations().where("user_id = 'u1' and rank = 1").first()
    assert (best.item_id, max(best.shares, key=best.shares.get)) == ("Z", "mine")


@pytest.mark.slow
def test_evaluation_only_measures_and_the_api_fits_the_same_hybrid(spark, inputs, tmp_path):
    assert cobuy("run", *inputs, "--out", tmp_path) == 0
    events, items = (spark.read.csv(str(path), header=True) for path in inputs[1::2])
    found = api.fit(events, items).recommendations().collect()
    assert runs.served(Location.of(tmp_path)).counts["blend_users"] > 50
    assert {(row.user_id, row.rank): (row.item_id, row.score) for row in found} == lists(tmp_path)


@pytest.mark.slow
def test_every_job_has_a_label_and_nothing_stays_cached(spark, inputs, tmp_path):
    store = spark.sparkContext._jsc.sc().statusStore()
    before, cached = (
        spark.sparkContext._jsc.sc().dagScheduler().numTotalJobs(),
        spark._jsparkSession.sharedState().cacheManager(),
    )
    spark.catalog.clearCache()
    assert cobuy("run", *inputs, "--out", tmp_path, *ITEM_MODEL) == 0
    jobs = range(before, spark.sparkContext._jsc.sc().dagScheduler().numTotalJobs())
    labels = [store.job(job).description() for job in jobs]
    assert len(labels) > 20
    assert all(label.isDefined() and "cobuy" in label.get() for label in labels)
    assert cached.isEmpty()
