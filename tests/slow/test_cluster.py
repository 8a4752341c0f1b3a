"""Spark standalone: a master and two workers that have Spark and a bare Python, and nothing of cobuy's."""

import json
import sys
from pathlib import Path

import psutil
import pyspark
import pytest

from cobuy.store import runs
from cobuy.store.location import Location

pytestmark = pytest.mark.slow
SPARK = Path(pyspark.__file__).parent
USERS_OWN = {
    "spark.sql.session.timeZone": "Asia/Kathmandu",
    "spark.sql.shuffle.partitions": "3",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.parquet.outputTimestampType": "INT96",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "777",
}


@pytest.fixture(scope="module")
def cluster(lab, bucket):
    """The master's address, and the workers' processes. These have S3's keys, but a wrong address for it."""
    port, *others = lab.ports(4)
    env = {"SPARK_HOME": str(SPARK), "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_DAEMON_MEMORY": "512m"}
    env |= {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
    env |= {"AWS_ENDPOINT_URL": "http://127.0.0.1:1"}
    master = f"spark://127.0.0.1:{port}"

    def start(name, role, *flags):
        daemon = [SPARK / "bin/spark-class", f"org.apache.spark.deploy.{role.lower()}.{role}"]
        return lab.start(name, *daemon, "--host", "127.0.0.1", "--webui-port", others.pop(), *flags, env=env)

    start("master", "Master", "--port", port)
    lab.wait(lambda: "ALIVE" in lab.log("master"))
    workers = [start(name, "Worker", "-c", 1, "-m", "1g", "-d", lab.folder / name, master) for name in "ab"]
    lab.wait(lambda: lab.log("master").count("Registering worker") == 2)
    return master, workers


@pytest.fixture(scope="module")
def packed(lab):
    """The environment, built and packed as docs/deploying.md says."""
    lab.run("uv", "venv", "--relocatable", "--python", sys.executable, "env")
    lab.run("uv", "pip", "install", "--python", "env", "--no-config", lab.repository)
    lab.run("uv", "pip", "uninstall", "--python", "env", "pyspark", "py4j")
    lab.run("tar", "-C", "env", "-I", "gzip -1", "-cf", "env.tar.gz", ".")
    return lab.folder / "env.tar.gz"


def submit(lab, master, executors_python, *flags):
    env = {
        "SPARK_HOME": str(SPARK),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_DRIVER_PYTHON": str(lab.folder / "env/bin/python"),
        "PYSPARK_PYTHON": executors_python,
    }
    return [SPARK / "bin/spark-submit", "--master", master, *flags, lab.repository / "jobs/cli.py"], env


def executor_of(worker):
    children = (child for child in psutil.Process(worker.pid).children() if child.status() != "zombie")
    return next(child for child in children if "ExecutorBackend" in " ".join(child.cmdline()))


def test_results_equal_local_modes_though_an_executor_is_killed(lab, cluster, packed, events, local_out):
    (master, workers), out, history = cluster, lab.folder / "out", lab.folder / "history"
    history.mkdir()
    logged = {"spark.eventLog.enabled": "true", "spark.eventLog.dir": history.as_uri()}
    logged |= {"spark.eventLog.compress": "false", "spark.eventLog.rolling.enabled": "false"}
    settings = USERS_OWN | logged | {"spark.hadoop.fs.s3a.secret.key": "hunter2"}
    flags = [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]
    command, env = submit(lab, master, "./env/bin/python", "--archives", f"{packed}#env", *flags)
    driver = lab.start("driver", *command, "run", "--events", events, "--out", out, env=env)

    lab.wait(lambda: driver.poll() is not None or any(out.glob("_work/*/similarity/*")), seconds=400)
    assert driver.poll() is None, lab.log("driver")[-6000:]
    executor_of(workers[0]).kill()
    assert driver.wait(600) == 0, lab.log("driver")[-6000:]

    assert lab.lists(out) == lab.lists(local_out)
    (file,) = history.glob("app-*")
    happened = [json.loads(line) for line in file.read_text().splitlines()]
    assert any(event["Event"] == "SparkListenerExecutorRemoved" for event in happened)
    properties = next(event["Spark Properties"] for event in happened if "Spark Properties" in event)
    assert USERS_OWN.items() <= properties.items()
    assert "spark.broadcast.compress" not in properties  # local mode's tuning
    assert "hunter2" not in lab.log("driver") + str(runs.history(Location.of(out)))


@pytest.mark.before_release
def test_dynamic_allocation_from_no_executor_changes_no_list(lab, cluster, packed, events, local_out):
    settings = {"enabled": "true", "shuffleTracking.enabled": "true", "initialExecutors": "0"}
    flags = [
        word
        for key, value in settings.items()
        for word in ("--conf", f"spark.dynamicAllocation.{key}={value}")
    ]
    command, env = submit(lab, cluster[0], str(lab.folder / "env/bin/python"), *flags)
    out = lab.folder / "dynamic"
    lab.run(*command, "run", "--events", events, "--out", out, "--set", "evaluate.enabled=false", env=env)
    assert lab.lists(out) == lab.lists(local_out)


@pytest.mark.before_release
def test_input_and_out_on_s3(lab, cluster, packed, bucket, events, cheap_out):
    with (bucket / events.name).create() as stream:
        stream.write(events.read_bytes())
    command, env = submit(lab, cluster[0], str(lab.folder / "env/bin/python"))
    lab.run(*command, "run", "--events", bucket / events.name, "--out", bucket / "out", *lab.cheap, env=env)
    assert lab.lists((bucket / "out").uri) == lab.lists(cheap_out)


@pytest.mark.before_release
def test_delta_reaches_the_executors_of_a_callers_session(lab, cluster, packed, tmp_path):
    (*command, _), env = submit(lab, cluster[0], str(lab.folder / "env/bin/python"))
    lab.run(*command, lab.repository / "tests/spark/callers_program.py", tmp_path, env=env)


def test_doctor_finds_executors_without_cobuy(lab, cluster, packed):
    command, env = submit(lab, cluster[0], str(Path(sys.base_prefix, "bin/python3")))
    report = lab.run(*command, "doctor", env=env, code=2).stdout
    assert "ok    Spark" in report
    assert "FAIL  executors" in report
    assert "--archives" in report


def test_an_environment_without_pyspark_also_runs_on_a_local_master(lab, packed):
    command, env = submit(lab, "local[2]", str(lab.folder / "env/bin/python"))
    assert "ok    executors" in lab.run(*command, "doctor", env=env).stdout
