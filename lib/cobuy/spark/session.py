"""The Spark session: a tuned local one, or the one that spark-submit or the caller set up."""

import logging
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import pyspark
from pyspark import SparkConf
from pyspark.sql import SparkSession

from cobuy.errors import CobuyError
from cobuy.spark import azure, internals, jars, machine, s3
from cobuy.spark.archive import class_archive
from cobuy.spark.interpreter import require_cobuy
from cobuy.spark.interrupts import plain_interrupts
from cobuy.spark.stores import store_of

_EXTENSIONS, _DELTA_EXTENSION = "spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension"
_DELTA_CATALOG = {"spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog"}
_SQL_DEFAULTS = {
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "100000",
    # A larger table from the driver is computed on by tasks, and not row by row in the planner.
    "spark.sql.execution.arrow.localRelationThreshold": str(64 << 10),
    # Rows that are sorted anyway are aggregated as they pass, with no hash table.
    "spark.sql.execution.replaceHashWithSortAgg": "true",
    "parquet.block.size": str(8 << 20),  # a look-up reads a whole row group
    "spark.databricks.delta.snapshotPartitions": "4",  # not 50 tasks to read each small log
    # A log can hold the year 1, which Spark 3.5 otherwise refuses to read or write.
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInWrite": "CORRECTED",
}
_DEFAULTS = _SQL_DEFAULTS | {
    "spark.app.name": "cobuy",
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
    """A session for one command. One that is already running is borrowed, and left running.

    `paths` are OUT and the inputs, as text or Locations. Spark is set up to reach those on S3 or Azure.
    """
    if running := SparkSession.getActiveSession():
        with borrowed(running, paths) as spark:
            require_cobuy(spark)
            yield spark
        return
    with ExitStack() as stack:
        if is_embedded := "PYSPARK_GATEWAY_PORT" not in os.environ and not internals.has_jvm():
            _launch(stack.enter_context(class_archive()), verbose)
        spark = _start(verbose, _remote(paths))
        stack.enter_context(plain_interrupts())
        with ExitStack() as stopping:
            stopping.callback(spark.stop)
            yield spark
            if is_embedded:  # its JVM ends with this process, and waiting for it takes half a second
                stopping.pop_all()


@contextmanager
def borrowed(spark: SparkSession, paths: Iterable[object] = ()) -> Iterator[SparkSession]:
    """The caller's session if it has Delta and cobuy's defaults, or else a copy that does, with its views.

    It is the active one until the block ends, since Delta looks for its catalog there. The caller's session
    gains the jars that it lacks, and its settings stay as they are.
    """
    with internals.activated(equipped := _equipped(spark, _remote(paths))):
        yield equipped


def add_jars(spark: SparkSession, paths: Iterable[object] = ()) -> None:
    """Give a running session the jars that it lacks, which is all that GraphFrames needs."""
    internals.require_classic(spark)
    for jar in _load_missing_jars(_remote(paths)):
        internals.send_jar(spark, jar)


def _equipped(spark: SparkSession, addresses: list[str]) -> SparkSession:
    add_jars(spark, addresses)

    def is_unset(key: str) -> bool:
        return all(spark.conf.get(name, None) is None for name in (key, f"spark.hadoop.{key}"))

    defaults = _SQL_DEFAULTS | _hadoop_settings(addresses)
    settings = {key: value for key, value in defaults.items() if is_unset(key)}
    extensions = _extensions(spark.conf.get(_EXTENSIONS, None))
    has_delta = _DELTA_EXTENSION in extensions and not any(map(is_unset, _DELTA_CATALOG))
    if has_delta or _has_delta_built_in():
        return internals.copy_session(spark, settings) if settings else spark
    return internals.copy_session(spark, settings | _DELTA_CATALOG, _with_delta(extensions))


def _start(verbose: bool, addresses: list[str]) -> SparkSession:
    internals.connect()
    if not verbose:
        for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
            logging.getLogger(name).disabled = True
    added = _load_missing_jars(addresses)
    conf = SparkConf()
    is_local = machine.is_local(conf.get("spark.master"))
    defaults = _DEFAULTS | (_local_settings(verbose) if is_local else {})
    defaults |= _storage_settings(addresses, is_local)
    if not _has_delta_built_in():
        defaults |= _DELTA_CATALOG
        conf.set(_EXTENSIONS, ",".join(_with_delta(_extensions(conf.get(_EXTENSIONS)))))
    for key, value in defaults.items():
        conf.setIfMissing(key, value)
    spark = SparkSession.builder.config(conf=conf).getOrCreate()
    if is_local:
        internals.skip_local_checksums(spark)
    for jar in [] if is_local else added:
        internals.send_jar(spark, jar)
    return spark


def _has_delta_built_in() -> bool:
    return "DATABRICKS_RUNTIME_VERSION" in os.environ


def _extensions(setting: str | None) -> list[str]:
    return (setting or "").replace(",", " ").split()


def _with_delta(extensions: list[str]) -> list[str]:
    return list(dict.fromkeys([*extensions, _DELTA_EXTENSION]))


def _remote(paths: Iterable[object]) -> list[str]:
    return [address for address in map(str, paths) if store_of(address)]


def _load_missing_jars(addresses: list[str]) -> list[str]:
    """Put the jars that the running JVM lacks on its class path, so that spark-submit needs no --jars."""
    stores = set(map(store_of, addresses))
    missing = [] if internals.has_class("io.delta.tables.DeltaTable") else jars.delta()
    missing += [] if internals.has_class("org.graphframes.GraphFrame") else jars.graphframes()
    if s3 in stores and not internals.has_class("org.apache.hadoop.fs.s3a.S3AFileSystem"):
        missing += jars.s3(internals.hadoop_version())
    if azure in stores and not internals.has_class("org.apache.hadoop.fs.azurebfs.AzureBlobFileSystem"):
        missing += jars.azure(internals.hadoop_version())
    added = [jar.as_uri() for jar in jars.jars(missing)] if missing else []
    for jar in added:
        internals.load_jar(jar)
    return added


def _hadoop_settings(addresses: list[str]) -> dict[str, str]:
    """Point Hadoop where the environment points Arrow."""
    settings: dict[str, str] = {}
    for address in addresses:
        if store := store_of(address):
            settings |= store.hadoop_settings(address)
    return settings


def _storage_settings(addresses: list[str], is_local: bool) -> dict[str, str]:
    """What a new application needs to reach the addresses, by Hadoop and by the executors' Arrow."""
    hadoop = _hadoop_settings(addresses)
    variables: dict[str, str] = {}
    for store in filter(None, map(store_of, addresses)):
        variables |= store.executor_variables()
        if store is s3 and is_local:  # Hadoop's own chain leaves out profiles and web identities
            hadoop["fs.s3a.aws.credentials.provider"] = (
                "software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider"
                if pyspark.__version__ >= "4"
                else "com.amazonaws.auth.DefaultAWSCredentialsProviderChain"
            )
    settings = {f"spark.hadoop.{key}": value for key, value in hadoop.items()}
    return settings | {f"spark.executorEnv.{name}": value for name, value in variables.items()}


def _local_settings(verbose: bool) -> dict[str, str]:
    quiet = {} if verbose else {"spark.log.level": "ERROR"}
    return quiet | {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.python.daemon.module": "cobuy.spark.daemon",
        "spark.python.unix.domain.socket.enabled": "true",
        "spark.sql.shuffle.partitions": str(machine.cores()),
        "spark.sql.autoBroadcastJoinThreshold": "64m",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.broadcast.compress": "false",
        "spark.rdd.compress": "false",
        # Every sort, join and aggregation clears a page first, of 64 MB by default.
        "spark.buffer.pageSize": "4m",
        "spark.sql.inMemoryColumnarStorage.compressed": "false",
        # With no UI, nothing reads the plans and the statuses that Spark would keep.
        "spark.sql.ui.explainMode": "simple",
        "spark.sql.ui.retainedExecutions": "10",
        "spark.buffer.size": str(1 << 20),
        "spark.databricks.delta.snapshotPartitions": "1",
        # One task runs per core, so a library's own threads would only contend.
        "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
        # A worker keeps this much freed memory, since fresh pages from the system cost a quarter of its time.
        "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(96 << 20),
    }


def _launch(archive_option: str, verbose: bool) -> None:
    """Start the embedded JVM."""
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    # The rest of the memory is for the Python workers, where the matrices live.
    heap_mb = max(1024, (machine.memory_bytes() >> 20) // 4)
    # Left alone, the young generation grows to a third of the heap, and is no faster for it.
    memory = ["-XX:+UseParallelGC", "-XX:MetaspaceSize=256m", f"-XX:MaxNewSize={256 * machine.cores()}m"]
    options = [*memory, "-Xlog:disable", *_LATE_JIT, archive_option]
    launch = {
        "spark.master": f"local[{machine.cores()}]",
        "spark.driver.memory": os.environ.get("SPARK_DRIVER_MEMORY", f"{heap_mb}m"),
        "spark.driver.extraClassPath": os.pathsep.join(map(str, jars.jars())),
        "spark.driver.extraJavaOptions": shlex.join(options),
        "spark.ui.showConsoleProgress": str(verbose).lower(),
    }
    noise = sys.__stderr__ if verbose else subprocess.DEVNULL
    try:
        internals.launch(SparkConf().setAll(list(launch.items())), noise)
    except RuntimeError as error:
        raise CobuyError("Spark's JVM did not start. Run again with --verbose to see why.") from error
