"""An OUT that format 1 left: two runs, groups for the first, a catalog, titles from the log and an erased user."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from deltalake import DeltaTable

from cobuy import api
from cobuy.store import runs
from cobuy.store.location import Location
from commands import QUICK, cobuy, listed_items, lists, read

pytestmark = pytest.mark.usefixtures("spark")


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).with_name("format_1.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "out"


def test_readers_open_it_unchanged(spark, old, capsys):
    before = {file: file.stat().st_mtime_ns for file in old.rglob("*")}
    assert cobuy("show", "why", "u0", "i0", "--out", old, "--format", "json") == 0
    assert json.loads(capsys.readouterr().out)["verdict"][0]["reason"] == "bought"
    assert api.load_graph(spark, old).edges.where("relationship = 'PURCHASES'").count() == 23 * 4
    assert api.projection(spark, old, "items", top_k=1).edges.count() == 12
    assert {file: file.stat().st_mtime_ns for file in old.rglob("*")} == before


@pytest.mark.slow
def test_it_republishes_and_its_catalog_events_and_erasures_hold(shop, old):
    assert shop.out == Location.of(old)
    before = lists(old)
    assert cobuy("republish", "--out", old) == 0
    assert lists(old) == before
    assert {row["repeatable"] for row in read(old, "items")} == {False}  # a column that format 1 lacked

    assert cobuy("run", "--events", old.parent / "log.csv", "--out", old, *QUICK) == 0
    assert len(read(old, "events")) == 23 * 4
    assert "i3" not in listed_items(old)
    assert {"Thing 0", "Logged 11"} <= {row["title"] for row in read(old, "items")}
    assert shop.files_holding("zebra-7731") == []


@pytest.mark.parametrize("has_work_folders", [pytest.param(True, marks=pytest.mark.slow), False])
def test_rollback_reaches_its_runs_also_after_a_users_vacuum(old, has_work_folders):
    before = lists(old)
    if not has_work_folders:
        shutil.rmtree(old / "_work")
    assert cobuy("vacuum", "--out", old) == 0
    for log in old.glob("*/_delta_log"):
        DeltaTable(log.parent).vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)

    assert cobuy("rollback", "--out", old) == 0
    assert {(row["run_id"], row["user_id"][0]) for row in read(old, "recommendations")} == {("mon", "u")}
    assert (len(lists(old)), len(read(old, "item_groups"))) == (23 * 3, 12)
    assert cobuy("rollback", "--out", old, "--to", "tue") == 0
    assert (lists(old), read(old, "item_groups")) == (before, [])


def test_a_publish_that_it_left_unfinished_is_finished(old):
    state, monday = old / "_state", runs.history(Location.of(old))[0]
    row = {"run_id": "mon", "status": "restored", "sequence": 3, "settings": monday.settings}
    intent = {"release": json.loads((state / "releases/mon.json").read_text()), "row": row}
    (state / "publishing.json").write_text(
        json.dumps(intent | {"replaces": [], "metrics": None, "format_version": 1})
    )
    assert cobuy("rollback", "--out", old) == 0
    assert {row["run_id"] for row in read(old, "recommendations")} == {"mon"}
