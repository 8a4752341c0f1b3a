"""Spark's view of the Parquet files under OUT."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from cobuy.spark.arrow import spark_schema
from cobuy.store.delta import Table
from cobuy.store.location import Location


def read_files(spark: SparkSession, files: Sequence[Location], schema: pa.Schema) -> DataFrame:
    if not files:
        return spark.createDataFrame([], spark_schema(schema))
    return spark.read.schema(spark_schema(schema)).parquet(*(file.spark_glob for file in files))


def read_table(spark: SparkSession, table: Table, version: int | None = None) -> DataFrame:
    """A Delta table's rows. delta-rs lists its files, which spares Spark seconds of replaying the log."""
    return read_files(spark, table.files(version), table.schema)
