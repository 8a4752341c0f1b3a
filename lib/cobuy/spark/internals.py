"""Every private name of Spark's that cobuy uses.

Each stands beside the public call that takes over where it is missing, or else an error with the remedy.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

import pyarrow as pa
import pyspark
from py4j.protocol import Py4JError
from pyspark import RDD, Broadcast, SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.serializers import BatchedSerializer, CPickleSerializer, NoOpSerializer
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

from cobuy.errors import CobuyError

T = TypeVar("T")

_NO_JVM = (
    "cobuy needs the JVM of a classic Spark session, and this one gives no access to it. "
    "Start Spark without Spark Connect. On Databricks, use a cluster in dedicated access mode."
)


def _private(owner: object, name: str) -> Any:
    """None where this Spark lacks the name."""
    return getattr(owner, name, None)


def _required(owner: object, name: str) -> Any:
    """For names that delta-spark and GraphFrames cannot do without either."""
    if (found := _private(owner, name)) is None:
        raise CobuyError(_NO_JVM)
    return found


# The JVM


def _java() -> Any:
    return _required(SparkContext, "_jvm")


def require_classic(spark: SparkSession) -> None:
    _required(spark, "_jsparkSession")


def has_jvm() -> bool:
    return _private(SparkContext, "_jvm") is not None


def launch(conf: SparkConf, output: IO[str] | int | None) -> None:
    """Start a JVM and connect to it."""
    connect(launch_gateway(conf, {"stdout": output, "stderr": output}))


def connect(gateway: Any = None) -> None:
    """Connect to this JVM, or to spark-submit's, before there is a context."""
    if initialize := _private(SparkContext, "_ensure_initialized"):
        initialize(gateway=gateway)
    elif not has_jvm():
        SparkContext(gateway=gateway).stop()  # the connection outlives the context


def java_property(name: str) -> str:
    return str(_java().java.lang.System.getProperty(name))


def hadoop_version() -> str:
    return str(_java().org.apache.hadoop.util.VersionInfo.getVersion())


def skip_local_checksums(spark: SparkSession) -> None:
    """Spare Hadoop a .crc file beside each local file. Without this it is only slower.

    Naming RawLocalFileSystem in the settings would do the same, but writes to S3 fail with it.
    """
    if context := _private(spark.sparkContext, "_jsc"):
        local = _java().org.apache.hadoop.fs.FileSystem.getLocal(context.hadoopConfiguration())
        local.setWriteChecksum(False)
        local.setVerifyChecksum(False)


def collect_java_garbage() -> None:
    _java().java.lang.System.gc()


# Jars


def _class_loader() -> Any:
    return _java().java.lang.Thread.currentThread().getContextClassLoader()


def has_class(name: str) -> bool:
    return _class_loader().getResource(f"{name.replace('.', '/')}.class") is not None


def load_jar(uri: str) -> None:
    """Put a jar on the driver's class path."""
    try:
        _class_loader().addURL(_java().java.net.URL(uri))
    except Py4JError as error:
        raise CobuyError(
            f"This Spark cannot take a jar while it runs. Start it with --jars {uri}, "
            "or install that as a library of the cluster."
        ) from error


def send_jar(spark: SparkSession, uri: str) -> None:
    """Put a jar on the executors' class path."""
    if context := _private(spark.sparkContext, "_jsc"):
        context.addJar(uri)
    else:
        spark.sql(f"ADD JAR '{uri}'")


# Sessions


def copy_session(
    spark: SparkSession, settings: Mapping[str, str], extensions: Sequence[str] = ()
) -> SparkSession:
    """A session with the views and settings of `spark`, plus `settings`. Any `extensions` replace its own."""
    original = _required(spark, "_jsparkSession")
    try:
        copy = _extended(original, extensions) if extensions else original.cloneSession()
    except Py4JError as error:
        needed = {"spark.sql.extensions": ",".join(extensions), **settings}
        listed = ", ".join(f"{key}={value}" for key, value in needed.items() if value)
        raise CobuyError(f"cobuy cannot copy this Spark session. Start it with {listed}.") from error
    with activated(spark):  # some releases of PySpark activate every session that they wrap
        wrapped = SparkSession(spark.sparkContext, copy)
    for key, value in settings.items():
        wrapped.conf.set(key, value)
    if (catalog := spark.catalog.currentCatalog()) != wrapped.catalog.currentCatalog():
        wrapped.catalog.setCurrentCatalog(catalog)
        wrapped.catalog.setCurrentDatabase(spark.catalog.currentDatabase())
    return wrapped


def _extended(original: Any, names: Sequence[str]) -> Any:
    """`cloneSession`, but for its sharing the extensions, which would change the original too."""
    java = _java()
    extensions = java.org.apache.spark.sql.SparkSessionExtensions()
    for name in filter(has_class, names):  # Spark, too, skips one that it cannot find
        getattr(java, name)().apply(extensions)
    empty = java.PythonUtils.toScalaMap({})
    shared, state = java.scala.Some(original.sharedState()), java.scala.Some(original.sessionState())
    arguments = [original.sparkContext(), shared, state, extensions, empty]
    job_tags = [empty] if pyspark.__version__ >= "4" else []
    copy = getattr(java, original.getClass().getName())(*arguments, *job_tags)
    copy.sessionState().conf().setConfString("spark.sql.extensions", ",".join(names))
    return copy


@contextmanager
def activated(spark: SparkSession) -> Iterator[None]:
    """Make it the active session, also for threads that have none, and then restore the earlier one."""
    session = _required(spark, "_jsparkSession")
    sessions = getattr(_java(), session.getClass().getName())
    active, default = sessions.getActiveSession(), sessions.getDefaultSession()
    wrappers = {name: _private(SparkSession, name) for name in ("_activeSession", "_instantiatedSession")}
    sessions.setActiveSession(session)
    sessions.setDefaultSession(session)
    try:
        yield
    finally:
        sessions.setActiveSession(active.get()) if active.isDefined() else sessions.clearActiveSession()
        sessions.setDefaultSession(default.get()) if default.isDefined() else sessions.clearDefaultSession()
        for name, wrapper in wrappers.items():
            if wrapper is not None:
                setattr(SparkSession, name, wrapper)


def in_session(spark: SparkSession, frame: DataFrame) -> DataFrame:
    """The frame's rows as a frame of `spark`, which needs none of the extensions that compute them."""
    if frame.sparkSession is spark:
        return frame
    if (session := _private(spark, "_jsparkSession")) and (rows := _private(frame, "_jdf")):
        return DataFrame(session.createDataFrame(rows.rdd(), rows.schema()), spark)
    return spark.createDataFrame(frame.rdd, frame.schema)


# Rows


def collect_batches(frame: DataFrame) -> list[pa.RecordBatch]:
    if collect := _private(frame, "_collect_as_arrow"):
        return list(collect())
    return arrow_batches(frame).collect()


def arrow_batches(frame: DataFrame) -> "RDD[pa.RecordBatch]":
    """The batches behind `toArrow`.

    `mapInArrow` starts a second set of Python workers, and its results pass through the JVM once more.
    """
    spark = frame.sparkSession
    is_large = (
        pyspark.__version__ >= "4" and spark.conf.get("spark.sql.execution.arrow.useLargeVarTypes") == "true"
    )
    schema = (
        to_arrow_schema(frame.schema, prefers_large_types=True) if is_large else to_arrow_schema(frame.schema)
    )
    return _serialized_batches(frame).map(lambda cell: pa.ipc.read_record_batch(cell, schema))


def _serialized_batches(frame: DataFrame) -> "RDD[bytes]":
    if (rows := _private(frame, "_jdf")) and "toArrowBatchRdd" in dir(rows):
        return RDD(rows.toArrowBatchRdd().toJavaRDD(), frame.sparkSession.sparkContext, NoOpSerializer())

    def serialize(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.record_batch({"cell": [batch.serialize().to_pybytes()]})

    return frame.mapInArrow(serialize, "cell binary").rdd.map(lambda row: bytes(row.cell))


def unbatched(rdd: "RDD[T]") -> "RDD[T]":
    """PySpark zips RDDs whose batch sizes it does not know by copying each through Python once more."""
    reserialize = _private(rdd, "_reserialize")
    return reserialize(BatchedSerializer(CPickleSerializer(), 1)) if reserialize else rdd


# Broadcasts


def broadcast_file(broadcast: Broadcast) -> Path | None:
    """The pickled value on this machine's disk. Without it, `Broadcast.value` gives each worker a copy."""
    path = _private(broadcast, "_path")
    return Path(path) if path else None


def watch_broadcast(broadcast: Broadcast) -> Callable[[], bool] | None:
    """Tells whether the JVM has dropped the broadcast. Without it, its file stays until Spark stops."""
    if (original := _private(broadcast, "_jbroadcast")) is None:
        return None
    reference = _java().java.lang.ref.WeakReference(original)
    return lambda: reference.get() is None
