"""The Python that a caller's session starts for its tasks."""

import os
import sys
from importlib.util import find_spec

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from cobuy.errors import CobuyError
from cobuy.spark.machine import is_local
from cobuy.spark.steps import labeled


def require_cobuy(spark: SparkSession) -> None:
    """PySpark starts the `python3` on PATH, which in an environment that is not activated is another."""
    context = spark.sparkContext
    if is_local(context.master) and "PYSPARK_PYTHON" not in os.environ:
        context.pythonExec = sys.executable
        return
    remedy = "Before Spark starts, set PYSPARK_PYTHON to a Python that has cobuy on every node."
    try:
        with labeled(spark, "check the workers"):
            [is_there] = context.range(1, numSlices=1).map(lambda _: find_spec("cobuy") is not None).collect()
    except Py4JJavaError as error:
        raise CobuyError(f"Spark's workers cannot run {context.pythonExec}. {remedy}") from error
    if not is_there:
        raise CobuyError(f"Spark's workers run {context.pythonExec}, which lacks cobuy. {remedy}")
