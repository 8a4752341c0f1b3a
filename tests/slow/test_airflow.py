import json
import os
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pyspark
import pytest

from cobuy.store import runs
from cobuy.store.location import Location

pytestmark = pytest.mark.slow
STAGES = ["ingest", "graph", "similarity", "recommend", "evaluate", "publish"]


@pytest.fixture(scope="module")
def airflow(lab, events):
    """Runs the DAG for a logical date, and returns its tasks' states and tries."""
    prefix = lab.python("airflow", "--requirement", "docker/airflow.txt")
    env = {
        "AIRFLOW_HOME": str(lab.folder),
        "AIRFLOW__CORE__DAGS_FOLDER": str(lab.repository / "jobs"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY": "1",
        "AIRFLOW_CONN_COBUY_SPARK": json.dumps({"conn_type": "spark", "host": "local[2]"}),
        "COBUY_EVENTS": f"{events.parent}/{{{{ macros.ds_add(ds, -1) }}}}.csv",
        "COBUY_OUT": str(lab.folder / "out"),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    lab.run(prefix / "bin/airflow", "db", "migrate", env=env)

    def run(day, code):
        log = lab.run(prefix / "bin/airflow", "dags", "test", "cobuy", day, env=env, code=code)
        tasks = query(
            lab,
            "select task_id, task_instance.state, try_number from task_instance join dag_run using (run_id) "
            f"where logical_date like '{day}%'",
        )
        return {task: (state, tries) for task, state, tries in tasks}, log.stdout + log.stderr

    return run


def query(lab, sql):
    with closing(sqlite3.connect(lab.folder / "airflow.db")) as database:
        return database.execute(sql).fetchall()


def test_a_good_day_publishes_and_updates_the_asset(lab, airflow):
    tasks, _ = airflow("2024-01-29", code=0)
    assert tasks == dict.fromkeys(STAGES, ("success", 1))
    run = runs.served(Location.of(lab.folder / "out"))
    assert (run.run_id, run.as_of) == ("20240129T000000", datetime(2024, 1, 29, tzinfo=UTC))
    assert "freshness" in [gate["name"] for gate in run.gates]
    assert len(lab.lists(lab.folder / "out")["recommendations"]) == 400 * 20
    assert query(lab, "select source_task_id from asset_event") == [("publish",)]


def test_a_missing_input_fails_the_first_task_and_nothing_runs_after_it(lab, airflow):
    before = runs.history(Location.of(lab.folder / "out"))
    tasks, log = airflow("2024-01-30", code=1)
    assert tasks == dict.fromkeys(STAGES, ("upstream_failed", 0)) | {"ingest": ("failed", 3)}
    assert "There are no files at" in log
    assert runs.history(Location.of(lab.folder / "out")) == before
