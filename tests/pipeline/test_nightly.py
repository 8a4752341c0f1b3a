"""The slips of nightly operation: a run's catalog, rules and model change only when a publish succeeds."""

import errno
import shutil

import pytest
from pyspark.sql import DataFrameWriter

from cobuy.store import runs
from cobuy.store.location import Location
from commands import cobuy, listed_items, lists, read, write_catalog, write_days

ITEM = ["--set", "model.name=item", "--set", "recommend.k=10"]
UNTESTED = [*ITEM, "--set", "evaluate.enabled=false"]


@pytest.fixture(scope="module")
def base(spark, tmp_path_factory):
    """An evaluated run with groups, in which i0 is out of stock."""
    folder = tmp_path_factory.mktemp("nightly")
    inputs = [
        "--events",
        write_days(folder / "log.csv", 0, 5, 120),
        "--items",
        write_catalog(folder / "items.csv"),
    ]
    split = ["--set", "evaluate.split=random"]
    assert cobuy("run", *inputs, "--out", folder / "out", "--run-id", "mon", *ITEM, *split) == 0
    assert cobuy("analyze", "--out", folder / "out") == 0
    return folder / "out"


@pytest.fixture
def copy(base, tmp_path):
    return shutil.copytree(base, tmp_path / "out")


def stock_file(folder, **stock):
    (folder / "stock.csv").write_text("item_id,in_stock\n" + "".join(f"{k},{v}\n" for k, v in stock.items()))
    return folder / "stock.csv"


@pytest.mark.slow
def test_a_republish_after_forget_keeps_titles_metrics_groups_and_the_accuracy_gate(copy, tmp_path, capsys):
    assert cobuy("forget", "shopper-07", "--out", copy) == 0
    assert cobuy("republish", "--out", copy, "--items", stock_file(tmp_path, i1="no")) == 0

    run = runs.served(Location.of(copy))
    assert not {"i0", "i1"} & listed_items(copy)
    assert all(row["title"] and row["features"] for row in read(copy, "items"))
    assert (run.fitted_in, run.counts["listed_users"]) == ("mon", 59)
    assert {row["run_id"] for row in read(copy, "metrics")} == {"mon", run.run_id}
    assert [row["run_id"] for row in read(copy, "customer_segments")] == [run.run_id] * 59

    worse = ["--set=model.name=popular", "--set=recommend.k=10", "--set=evaluate.split=random"]
    assert cobuy("run", "--out", copy, *worse, "--set=gates.min_accuracy_vs_last=1") == 3
    assert "for run mon" in capsys.readouterr().err


@pytest.mark.slow
def test_a_catalog_that_failed_or_was_rolled_back_is_forgotten(copy, tmp_path, capsys):
    assert (
        cobuy("republish", "--out", copy, "--items", write_catalog(tmp_path / "all.csv", out_of_stock=()))
        == 0
    )
    assert "i0" in listed_items(copy)
    assert cobuy("rollback", "--out", copy) == 0
    assert (
        cobuy("republish", "--out", copy, "--items", write_catalog(tmp_path / "cut.csv", range(1, 7), [1]))
        == 3
    )
    assert "catalog: 6 catalog items, against 60" in capsys.readouterr().err
    assert cobuy("run", "--out", copy, *UNTESTED) == 0
    assert {"i0", "i1"} & listed_items(copy) == {"i1"}


def test_the_rules_hold_for_items_that_a_newer_catalog_lacks(copy, tmp_path):
    most = write_catalog(tmp_path / "most.csv", range(5, 60))
    assert cobuy("republish", "--out", copy, "--items", most, "--set", "rules.deny=brand=b0") == 0
    assert not {f"i{item}" for item in range(10)} & listed_items(copy)


def test_a_failed_rerun_of_the_served_id_leaves_its_model_to_republish(copy, tmp_path):
    before = lists(copy)
    poisoned = write_days(tmp_path / "bad.csv", 6, 6)
    poisoned.write_text(poisoned.read_text().replace(",i1", ",BAD1"))
    assert (
        cobuy(
            "run", "--events", poisoned, "--out", copy, "--run-id", "mon", *UNTESTED, "--as-of", "2024-06-01"
        )
        == 3
    )
    assert cobuy("vacuum", "--out", copy, "--keep", 1) == cobuy("republish", "--out", copy) == 0
    assert lists(copy) == before


@pytest.mark.slow
def test_a_republish_between_stages_holds_and_its_deny_lasts_until_lifted(copy, tmp_path):
    flags = [
        "--out",
        copy,
        "--run-id",
        "tue",
        "--items",
        write_catalog(tmp_path / "c.csv", out_of_stock=[0, 3]),
        *UNTESTED,
    ]
    for stage in ("ingest", "graph", "similarity", "recommend"):
        assert cobuy(stage, *flags) == 0
    assert (
        cobuy("republish", "--out", copy, "--items", stock_file(tmp_path, i1="no"), "--set", "rules.deny=i2")
        == 0
    )
    assert cobuy("vacuum", "--out", copy) == cobuy("publish", *flags) == 0
    assert runs.served(Location.of(copy)).run_id == "tue"
    assert {row["item_id"] for row in read(copy, "blocked_items")} == {"i0", "i1", "i2", "i3"}
    assert not {"i1", "i2"} & (
        listed_items(copy) | {row["similar_item_id"] for row in read(copy, "similar_items")}
    )

    assert cobuy("run", "--out", copy, *UNTESTED) == 0
    assert "i2" not in listed_items(copy)
    assert cobuy("republish", "--out", copy, "--set", "rules.deny=") == 0
    assert "i2" in listed_items(copy)


def test_a_run_that_stops_on_its_input_leaves_a_row_that_quotes_no_user(shop, copy, tmp_path, capsys):
    (tmp_path / "bad.csv").write_text("user_id,item_id,timestamp\n" + "zebra-7731,i1,soon\n" * 20)
    assert cobuy("run", "--events", tmp_path / "nowhere.csv", "--out", copy, "--run-id", "lost") == 2
    assert cobuy("run", "--events", tmp_path / "bad.csv", "--out", copy, "--run-id", "bad") == 2
    assert shop.statuses() == [("mon", "published"), ("lost", "failed"), ("bad", "failed")]
    capsys.readouterr()
    assert cobuy("show", "runs", "--out", copy) == cobuy("report", "--out", copy) == 0
    assert "There are no files at" in capsys.readouterr().out
    assert "would be rejected" in (copy / "report.html").read_text()
    assert shop.files_holding("zebra-7731") == []


def test_a_disk_that_fills_during_publish_leaves_the_last_run_in_every_table(copy, monkeypatch, capsys):
    before, save = lists(copy), DataFrameWriter.save

    def full(writer, path):
        if path.endswith("popular_items"):
            raise OSError(errno.ENOSPC, "No space left on device")
        save(writer, path)

    with monkeypatch.context() as patch:
        patch.setattr(DataFrameWriter, "save", full)
        assert cobuy("republish", "--out", copy, "--set", "rules.deny=i1") == 2
    assert "disk is full" in capsys.readouterr().err
    assert {
        row["run_id"] for name in ("recommendations", "similar_items", "metrics") for row in read(copy, name)
    } == {"mon"}
    assert cobuy("vacuum", "--out", copy, "--keep", 1) == 0
    assert lists(copy) == before


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        ("events/*.parquet", "run"),
        ("_ingest/files.json", "run"),
        ("_work/mon/ingest/given.parquet", "run"),
        ("_work/mon/graph/edges/*.parquet", "republish"),
        ("_work/mon/similarity/fitted/*/*.arrow", "republish"),
        ("runs/*.parquet", "rollback"),
        ("recommendations/*.parquet", "show user shopper-01"),
    ],
)
@pytest.mark.parametrize("damage", ["cut", "lost"])
def test_a_damaged_or_missing_file_is_named_in_one_message(copy, capsys, pattern, command, damage):
    for file in (files := list(copy.glob(pattern))):
        file.unlink()
        if damage == "cut":
            file.write_bytes(b"PAR1" + bytes(30))
    assert cobuy(*command.split(), "--out", copy, *(UNTESTED if command == "run" else [])) == 2
    message = capsys.readouterr().err.splitlines()[-1]
    assert any(file.name in message or f"{file.parent.name} " in message for file in files), message
