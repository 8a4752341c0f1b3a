"""Whole runs, JVM and all, killed by SIGKILL. tests/operate/test_faults.py covers many more points."""

import os
import shutil
import signal
import sys
import time

import pytest

from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.location import Location
from cobuy.tables import SCHEMAS

pytestmark = pytest.mark.slow


@pytest.mark.before_release
def test_one_run_killed_again_and_again_ends_whole(lab, events, local_out):
    out = Location.of(shutil.copytree(local_out, lab.folder / "out"))
    before = lab.lists(local_out)
    today = lab.folder / "today.csv"
    today.write_text("timestamp,user_id,item_id\n2024-01-29T09:00:00Z,newcomer,item-0-0\n")
    cheap = ["--set", "model.name=item", "--set", "evaluate.enabled=false"]
    command = ["run", "--events", today, "--run-id", "second", *cheap]
    killer = [sys.executable, lab.repository / "tests/change_points.py"]

    for point in ("before commit events", "after commit events", "after commit recommendations"):
        assert lab.start("killed", *killer, point, *command, "--out", out).wait(300) == -9, lab.log("killed")
        assert lab.lists(out.uri) == before, point
        for name in SCHEMAS:
            Table(out, name).read()

    lab.cobuy(*command, "--out", out)
    assert Table(out, "events").read().num_rows == Table(Location.of(local_out), "events").read().num_rows + 1
    assert [run.run_id for run in runs.history(out)][1:] == ["second"]
    assert sum(row["user_id"] == "newcomer" for row in lab.lists(out.uri)["recommendations"]) == 20


def test_ctrl_c_gives_one_message(lab, events):
    driver = lab.start(
        "interrupted", sys.executable, "-m", "cobuy", "run", "--events", events, "--out", "other"
    )
    lab.wait(lambda: "[2/6]" in lab.log("interrupted"))
    time.sleep(1.5)  # into a Spark job
    os.killpg(driver.pid, signal.SIGINT)
    assert driver.wait(60) == 130, lab.log("interrupted")
    assert lab.log("interrupted").partition("[2/6] graph\n")[2].startswith("Interrupted.")
    assert "Traceback" not in lab.log("interrupted")
