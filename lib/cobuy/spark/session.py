"""The Spark session: a tuned local one, or the one that spark-submit or the caller set up."""

import logging
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from cobuy.errors import CobuyError
from cobuy.spark import jars, machine, s3
from cobuy.spark.archive import class_archive

_DEFAULTS = {
    "spark.app.name": "cobuy",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "100000",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
# Most of Spark's code runs too briefly here to repay compiling, which took half of the JVM's time.
_LATE_JIT = [
    f"-XX:Tier{tier}{counter}Threshold={value}"
    for tier, values in ((3, (1000, 500, 6000, 60_000)), (4, (150_000, 20_000, 300_000, 400_000)))
    for counter, value in zip(("Invocation", "MinInvocation", "Compile", "BackEdge"), values, strict=True)
]


@contextmanager
def session(verbose: bool = False, paths: Iterable[object] = ()) -> Iterator[SparkSession]:
    """A session for one command. One that is already running is used as it is, and left running.

    `paths` are OUT and the inputs, as text or Locations. If any is on S3, Spark is set up to reach it.
    """
    needs_s3 = any(str(path).startswith(("s3://", "s3a://")) for path in paths)
    if running := SparkSession.getActiveSession():
        yield with_jars(running, needs_s3)
        return
    with ExitStack() as stack:
        if is_embedded := "PYSPARK_GATEWAY_PORT" not in os.environ and SparkContext._gateway is None:
            _launch(stack.enter_context(class_archive()), verbose)
        spark = _start(verbose, needs_s3)
        with ExitStack() as stopping:
            stopping.callback(spark.stop)
            yield spark
            if is_embedded:  # its JVM ends with this process, and waiting for it takes half a second
                stopping.pop_all()


def with_jars(spark: SparkSession, needs_s3: bool = False) -> SparkSession:
    """The caller's session, with the jars that it lacks added."""
    for jar in _load_missing_jars(needs_s3):
        spark.sparkContext._jsc.addJar(jar)
    return spark


def _start(verbose: bool, needs_s3: bool) -> SparkSession:
    SparkContext._ensure_initialized()
    if not verbose:
        for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
            logging.getLogger(name).disabled = True
    added = _load_missing_jars(needs_s3)
    conf = SparkConf()
    is_local = conf.get("spark.master", "local").partition("[")[0] == "local"
    defaults = _DEFAULTS | (_local_settings(verbose) if is_local else {})
    for key, value in (defaults | (_s3_settings(is_local) if needs_s3 else {})).items():
        conf.setIfMissing(key, value)
    spark = SparkSession.builder.config(conf=conf).getOrCreate()
    for jar in [] if is_local else added:
        spark.sparkContext._jsc.addJar(jar)
    return spark


def _load_missing_jars(needs_s3: bool) -> list[str]:
    """Put the jars that the running JVM lacks on its class path, so that spark-submit needs no --jars."""
    jvm = SparkContext._jvm
    assert jvm is not None
    loader = jvm.java.lang.Thread.currentThread().getContextClassLoader()

    def lacks(name: str) -> bool:
        return loader.getResource(f"{name}.class") is None

    missing = jars.delta() if lacks("io/delta/tables/DeltaTable") else []
    missing += jars.graphframes() if lacks("org/graphframes/GraphFrame") else []
    if needs_s3 and lacks("org/apache/hadoop/fs/s3a/S3AFileSystem"):
        missing += jars.s3(jvm.org.apache.hadoop.util.VersionInfo.getVersion())
    added = [jar.as_uri() for jar in jars.jars(missing)] if missing else []
    for jar in added:
        loader.addURL(jvm.java.net.URL(jar))
    return added


def _s3_settings(is_local: bool) -> dict[str, str]:
    """Point Hadoop, and the executors' Arrow, where the AWS_* variables point the driver's Arrow."""
    endpoint, region = s3.endpoint(), s3.region()
    hadoop = {"endpoint": endpoint, "path.style.access": endpoint and "true", "endpoint.region": region}
    if is_local:  # Hadoop's own chain leaves out profiles and web identities
        hadoop["aws.credentials.provider"] = (
            "software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider"
            if pyspark.__version__ >= "4"
            else "com.amazonaws.auth.DefaultAWSCredentialsProviderChain"
        )
    settings = {f"spark.hadoop.fs.s3a.{key}": value for key, value in hadoop.items()}
    settings |= {"spark.executorEnv.AWS_ENDPOINT_URL": endpoint, "spark.executorEnv.AWS_REGION": region}
    return {key: value for key, value in settings.items() if value}


def _local_settings(verbose: bool) -> dict[str, str]:
    quiet = {} if verbose else {"spark.log.level": "ERROR"}
    return quiet | {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.driver.maxResultSize": "0",
        "spark.python.daemon.module": "cobuy.spark.daemon",
        "spark.python.unix.domain.socket.enabled": "true",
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
    options = ["-XX:+UseParallelGC", "-XX:MetaspaceSize=256m", "-Xlog:disable", *_LATE_JIT, archive_option]
    launch = {
        "spark.master": f"local[{machine.cores()}]",
        "spark.driver.memory": os.environ.get("SPARK_DRIVER_MEMORY", f"{heap_mb}m"),
        "spark.driver.extraClassPath": os.pathsep.join(map(str, jars.jars())),
        "spark.driver.extraJavaOptions": shlex.join(options),
        "spark.ui.showConsoleProgress": str(verbose).lower(),
    }
    noise = sys.__stderr__ if verbose else subprocess.DEVNULL
    try:
        gateway = launch_gateway(SparkConf().setAll(list(launch.items())), {"stdout": noise, "stderr": noise})
    except RuntimeError as error:
        raise CobuyError("Spark's JVM did not start. Run again with --verbose to see why.") from error
    SparkContext._ensure_initialized(gateway=gateway)
