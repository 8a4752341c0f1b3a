import json
import os
import re
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyspark
import pytest

from cobuy.store import runs
from cobuy.store.location import Location

pytestmark = pytest.mark.slow
WAIT = "wait_for_earlier_runs"
STAGES = ["ingest", "graph", "similarity", "recommend", "evaluate", "publish"]


@pytest.fixture(scope="module")
def airflow(lab, events):
    """Airflow's bin folder, and its environment."""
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
    return prefix / "bin", env


def tasks(lab, condition):
    """The state and the tries of each task, in the run that meets the condition."""
    sql = "select task_id, task_instance.state, try_number from task_instance join dag_run using (run_id)"
    return {task: (state, tries) for task, state, tries in query(lab, f"{sql} where {condition}")}


def query(lab, sql):
    with closing(sqlite3.connect(lab.folder / "airflow.db", timeout=60)) as database, database:
        return database.execute(sql).fetchall()


def test_a_good_day_publishes_and_updates_the_asset(lab, airflow):
    programs, env = airflow
    lab.run(programs / "airflow", "dags", "test", "cobuy", "2024-01-29", env=env)
    assert tasks(lab, "logical_date like '2024-01-29%'") == dict.fromkeys([WAIT, *STAGES], ("success", 1))
    run = runs.served(Location.of(lab.folder / "out"))
    assert (run.run_id, run.as_of) == ("20240129T000000", datetime(2024, 1, 29, tzinfo=UTC))
    assert "freshness" in [gate["name"] for gate in run.gates]
    assert len(lab.lists(lab.folder / "out")["recommendations"]) == 400 * 20
    assert query(lab, "select source_task_id from asset_event") == [("publish",)]


def test_a_manual_run_reads_yesterdays_log_and_stops_if_it_is_missing(lab, airflow):
    programs, env = airflow
    before = runs.history(Location.of(lab.folder / "out"))
    code = "import runpy, os; runpy.run_path(os.environ['DAG'])['dag'].test(logical_date=None)"
    done = lab.run(programs / "python", "-c", code, env=env | {"DAG": lab.repository / "jobs/airflow_dag.py"})
    expected = dict.fromkeys(STAGES, ("upstream_failed", 0)) | {WAIT: ("success", 1), "ingest": ("failed", 3)}
    assert tasks(lab, "logical_date is null") == expected
    [(moment,)] = query(lab, "select run_after from dag_run where logical_date is null")
    yesterday = datetime.fromisoformat(moment).date() - timedelta(days=1)
    assert re.search(f"There are no files at .*/{yesterday}.csv", done.stdout + done.stderr)
    *earlier, failed = runs.history(Location.of(lab.folder / "out"))
    assert (earlier, failed.status) == (before, "failed")


@pytest.mark.before_release
def test_yarns_cluster_mode_gets_as_far_as_spark_submit(lab, airflow):
    programs, env = airflow
    yarn = {"conn_type": "spark", "host": "yarn", "extra": {"deploy-mode": "cluster"}}
    env = env | {"AIRFLOW_CONN_COBUY_SPARK": json.dumps(yarn)}
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HADOOP_CONF_DIR", "YARN_CONF_DIR"):  # so that spark-submit stops before it connects
            patch.delenv(name, raising=False)
        done = lab.run(programs / "airflow", "dags", "test", "cobuy", "2024-01-20", env=env, code=1)
    assert "HADOOP_CONF_DIR or YARN_CONF_DIR must be set" in done.stdout + done.stderr


@pytest.mark.before_release
def test_a_run_waits_while_an_earlier_one_is_running(lab, airflow):
    programs, env = airflow
    day, later = "logical_date like '2024-01-10%'", "logical_date like '2024-01-11%'"
    command = [programs / "airflow", "dags", "test", "--mark-success-pattern", "|".join(STAGES), "cobuy"]
    lab.run(*command, "2024-01-10", env=env)
    query(lab, f"update dag_run set state = 'running' where {day}")
    waiting = lab.start("waiting", *command, "2024-01-11", env=env)
    lab.wait(lambda: tasks(lab, later).get(WAIT, [None])[0] in ("up_for_reschedule", "success", "failed"))
    assert tasks(lab, later)["ingest"] == (None, 0)
    query(lab, f"update dag_run set state = 'success' where {day}")
    assert waiting.wait(120) == 0
