"""Checks of everything that a run needs from its machine and its cluster, each with its remedy."""

import os
import platform
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.metadata import version
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import deltalake

from cobuy.errors import CobuyError
from cobuy.store import runs
from cobuy.store.location import Location

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_LIBRARIES = ("cobuy", "numpy", "numba", "scipy", "pyarrow", "deltalake", "pydantic")
_SHIP = (
    "Install the same cobuy wheel on every node, or ship it with --archives, and set PYSPARK_PYTHON to it."
)


@dataclass(frozen=True)
class Finding:
    subject: str
    is_fine: bool
    detail: str


def examine(out: Location | None, verbose: bool = False) -> Iterator[Finding]:
    """The findings, as they are made. Spark is started only if everything that it needs is fine."""
    checks: dict[str, Callable[[], str]] = {"libraries": _libraries}
    checks |= {"write access": partial(_access, out)} if out else {}
    checks |= {"Java": _java, "jars": _jars}
    all_fine = True
    for subject, check in checks.items():
        yield (finding := _find(subject, check))
        all_fine &= finding.is_fine
    if all_fine:
        yield from _examine_spark(out, verbose)


def _examine_spark(out: Location | None, verbose: bool) -> Iterator[Finding]:
    from cobuy.spark.session import session

    with ExitStack() as stack:
        try:
            spark = stack.enter_context(session(verbose, [out]))
        except CobuyError as error:
            yield Finding("Spark", False, str(error))
            return
        yield _find("Spark", partial(_spark, spark))
        yield (executors := _find("executors", partial(_executors, spark)))
        if not executors.is_fine:
            return
        yield _find("kernels", partial(_kernels, spark))
        if out:
            yield (shared := _find("shared storage", partial(_shared, spark, out)))
            if shared.is_fine:
                yield _find("Delta", partial(_delta, spark, out))
        elif str(spark.sparkContext.master).startswith("local"):  # a cluster's nodes share no folder but OUT
            folder = Location.of(stack.enter_context(TemporaryDirectory()))
            yield _find("Delta", partial(_delta, spark, folder))


def _find(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, True, check())
    except CobuyError as error:
        return Finding(subject, False, str(error))


def _libraries() -> str:
    try:
        found = ", ".join(f"{name} {version(name)}" for name in (*_LIBRARIES, "graphframes-py"))
    except ImportError as error:
        raise CobuyError(f"{error}. Install cobuy again, with its dependencies.") from error
    return f"Python {platform.python_version()}, {found}"


def _access(out: Location) -> str:
    runs.history(out)  # refuses a newer format
    probe = _probe_in(out)
    try:
        probe.write_json({})
        probe.delete()
    except OSError as error:
        raise CobuyError(
            f"Cannot write to {out}: {error}. Grant this user access, or choose another --out."
        ) from error
    return str(out)


def _java() -> str:
    try:
        from cobuy.spark.machine import java_version
    except ImportError as error:
        raise CobuyError(f"{error}. Install pyspark, or start cobuy with spark-submit.") from error
    return java_version()


def _jars() -> str:
    try:
        from cobuy.spark.internals import has_jvm
        from cobuy.spark.jars import jars
    except ImportError as error:
        raise CobuyError(f"{error}. They depend on Spark's version, so install pyspark first.") from error

    if "PYSPARK_GATEWAY_PORT" in os.environ or has_jvm():
        return "those that Spark brings, and the rest from the cache"
    files = jars()
    return f"{', '.join(file.name for file in files)} in {files[0].parent}"


def _spark(spark: "SparkSession") -> str:
    import pyspark
    from graphframes import GraphFrame

    if spark.version.split(".")[:2] != pyspark.__version__.split(".")[:2]:
        raise CobuyError(
            f"The JVM runs Spark {spark.version}, but Python imports pyspark {pyspark.__version__}. "
            "Uninstall that pyspark to use the platform's own, or unset SPARK_HOME."
        )
    try:
        GraphFrame(spark.range(1), spark.range(1).selectExpr("id as src", "id as dst"))
    except Exception as error:  # Py4J reports a missing class or method in many ways
        raise CobuyError(
            f"GraphFrames does not work: {_gist(error)}. Its jar must suit Spark {spark.version} and "
            f"graphframes-py {version('graphframes-py')}."
        ) from error
    return f"{spark.version} on {spark.sparkContext.master}"


def _executors(spark: "SparkSession") -> str:
    names = _LIBRARIES

    def describe(_: int) -> tuple[str, str]:  # nested, so that it is sent by value and needs no cobuy there
        return platform.node(), ", ".join(f"{name} {version(name)}" for name in names if import_module(name))

    tasks = spark.sparkContext.defaultParallelism
    try:
        found = dict(spark.sparkContext.parallelize(range(tasks), tasks).map(describe).collect())
    except Exception as error:
        raise CobuyError(f"Python fails on the executors: {_gist(error)}. {_SHIP}") from error
    for host, theirs in found.items():
        if theirs != describe(0)[1]:
            raise CobuyError(f"{host} has {theirs}, unlike the driver. {_SHIP}")
    return f"the driver's libraries on {', '.join(sorted(found))}"


def _kernels(spark: "SparkSession") -> str:
    def cache_path(_: int) -> str:
        from cobuy.engine.kernels import select

        kernel: Any = select.key_index
        kernel(0)
        return str(kernel.stats.cache_path)

    tasks = spark.sparkContext.defaultParallelism
    try:
        folders = spark.sparkContext.parallelize(range(tasks), tasks).map(cache_path).collect()
    except Exception as error:
        raise CobuyError(
            f"Numba fails on the executors: {_gist(error)}. It needs a folder that it can write: "
            "name one in spark.executorEnv.NUMBA_CACHE_DIR."
        ) from error
    return f"compiled on the executors, and cached in {folders[0]}"


def _delta(spark: "SparkSession", out: Location) -> str:
    """Spark changes a table and delta-rs reads it, as in a run and a `show`."""
    probe = _probe_in(out)
    try:
        from delta import DeltaTable

        spark.range(2, numPartitions=1).write.format("delta").save(probe.spark)
        DeltaTable.forPath(spark, probe.spark).delete("id = 0")
        if (found := deltalake.DeltaTable(probe.uri, storage_options=probe.storage_options).version()) != 1:
            raise OSError(f"delta-rs sees version {found} of a table with two commits")
    except Exception as error:
        raise CobuyError(
            f"Delta does not work: {_gist(error)}. Its jars must suit Spark {spark.version} and the "
            "delta-spark package: leave other Delta jars off the class path, and cobuy fetches those."
        ) from error
    finally:
        probe.delete()
    return "Spark changes a table, and delta-rs reads it"


def _shared(spark: "SparkSession", out: Location) -> str:
    """Executors write with Hadoop and read with Arrow, and the driver must see the same files."""
    probe = _probe_in(out)
    tasks = spark.sparkContext.defaultParallelism
    try:
        spark.range(tasks, numPartitions=tasks).write.parquet(probe.spark)
        files = spark.sparkContext.parallelize(probe.parquet_files(), tasks)
        if files.map(lambda file: file.read_parquet().num_rows).sum() != tasks:
            raise OSError("the driver does not see what they wrote")
    except Exception as error:
        raise CobuyError(
            f"The executors cannot use {out}: {_gist(error)}. "
            "Choose an OUT that every node reaches, and give the executors its credentials."
        ) from error
    finally:
        probe.delete()
    return f"the executors write and read {out}"


def _probe_in(out: Location) -> Location:
    return out / "_work" / f"_doctor-{uuid.uuid4().hex}"


def _gist(error: Exception) -> str:
    """The line of a Spark stack trace that names the cause."""
    lines = [line.strip() for line in str(error).splitlines() if not line.startswith(("\t", " "))]
    causes = [line for line in lines if "Error:" in line or "Exception:" in line]
    return (causes or lines or [repr(error)])[-1][:300].rstrip(".")
