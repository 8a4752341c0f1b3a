"""The Spark session: a tuned local one, or the one that spark-submit or the caller set up."""

import logging
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from cobuy.errors import CobuyError
from cobuy.spark import machine
from cobuy.spark.archive import class_archive
from cobuy.spark.jars import jars

_DEFAULTS = {
    "spark.app.name": "cobuy",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "100000",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}


@contextmanager
def session(verbose: bool = False) -> Iterator[SparkSession]:
    """A session for one command. One that is already running is used as it is, and left running."""
    if running := SparkSession.getActiveSession():
        yield with_jars(running)
        return
    with ExitStack() as stack:
        if "PYSPARK_GATEWAY_PORT" not in os.environ and SparkContext._gateway is None:
            _launch(stack.enter_context(class_archive()), verbose)
        spark = _start(verbose)
        stack.callback(spark.stop)
        yield spark


def with_jars(spark: SparkSession) -> SparkSession:
    """The caller's session, with GraphFrames added if it lacks it."""
    for jar in _load_missing_jars():
        spark.sparkContext._jsc.addJar(jar)
    return spark


def _start(verbose: bool) -> SparkSession:
    SparkContext._ensure_initialized()
    if not verbose:
        for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
            logging.getLogger(name).disabled = True
    added = _load_missing_jars()
    conf = SparkConf()
    is_local = conf.get("spark.master", "local").partition("[")[0] == "local"
    quiet = {} if verbose else {"spark.log.level": "ERROR"}
    for key, value in (_DEFAULTS | quiet | (_local_settings() if is_local else {})).items():
        conf.setIfMissing(key, value)
    spark = SparkSession.builder.config(conf=conf).getOrCreate()
    for jar in [] if is_local else added:
        spark.sparkContext._jsc.addJar(jar)
    return spark


def _load_missing_jars() -> list[str]:
    """Put the jars that the running JVM lacks on its class path, so that spark-submit needs no --jars."""
    assert SparkContext._jvm is not None
    java = SparkContext._jvm.java
    loader = java.lang.Thread.currentThread().getContextClassLoader()
    marks = {"delta": "io/delta/tables/DeltaTable.class", "graphframes": "org/graphframes/GraphFrame.class"}
    missing = tuple(name for name, mark in marks.items() if loader.getResource(mark) is None)
    added = [jar.as_uri() for jar in jars() if jar.name.startswith(missing)] if missing else []
    for jar in added:
        loader.addURL(java.net.URL(jar))
    return added


def _local_settings() -> dict[str, str]:
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.driver.maxResultSize": "0",
        "spark.python.daemon.module": "cobuy.spark.daemon",
        "spark.sql.shuffle.partitions": str(machine.cores()),
        "spark.sql.autoBroadcastJoinThreshold": "64m",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.shuffle.compress": "false",
        "spark.broadcast.compress": "false",
        "spark.rdd.compress": "false",
        "spark.buffer.size": str(1 << 20),
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
        # One task runs per core, so a library's own threads would only contend.
        "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
    }


def _launch(archive_option: str, verbose: bool) -> None:
    """Start the embedded JVM."""
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    # The rest of the memory is for the Python workers, where the matrices live.
    heap_mb = max(1024, (machine.memory_bytes() >> 20) // 4)
    options = ["-XX:+UseParallelGC", "-XX:MetaspaceSize=256m", "-Xlog:disable", archive_option]
    launch = {
        "spark.master": f"local[{machine.cores()}]",
        "spark.driver.memory": os.environ.get("SPARK_DRIVER_MEMORY", f"{heap_mb}m"),
        "spark.driver.extraClassPath": os.pathsep.join(map(str, jars())),
        "spark.driver.extraJavaOptions": shlex.join(options),
        "spark.ui.showConsoleProgress": str(verbose).lower(),
    }
    noise = sys.__stderr__ if verbose else subprocess.DEVNULL
    try:
        gateway = launch_gateway(SparkConf().setAll(list(launch.items())), {"stdout": noise, "stderr": noise})
    except RuntimeError as error:
        raise CobuyError("Spark's JVM did not start. Run again with --verbose to see why.") from error
    SparkContext._ensure_initialized(gateway=gateway)
