"""Arrow tables into and out of Spark, the same way on Spark 3.5 and 4, and never through pandas."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyspark
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from cobuy.spark import internals

_BATCH_ROWS = 200_000


def spark_schema(schema: pa.Schema) -> StructType:
    return from_arrow_schema(schema)


def to_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    # A cell is copied several times on its way through the JVM and the disk, which costs more than this.
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue().to_pybytes())


def from_bytes(cell: bytes | bytearray | pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(cell, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def collect(frame: DataFrame, schema: pa.Schema) -> pa.Table:
    """A small frame's rows on the driver."""
    batches = internals.collect_batches(frame.select(schema.names))
    return pa.Table.from_batches(batches).cast(schema) if batches else schema.empty_table()


def from_tables(spark: SparkSession, tables: "RDD[pa.Table]", schema: pa.Schema) -> DataFrame:
    """The rows of distributed Arrow tables, as a DataFrame."""

    def encode(table: pa.Table) -> Iterator[tuple[bytes]]:
        for start in range(0, table.num_rows, _BATCH_ROWS):
            yield (to_bytes(table.slice(start, _BATCH_ROWS).cast(schema)),)

    def decode(batches: Any) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for cell in batch.column(0):
                yield from from_bytes(cell.as_buffer()).to_batches()

    cells = spark.createDataFrame(tables.flatMap(encode), "cell binary", verifySchema=False)
    return cells.mapInArrow(decode, spark_schema(schema))


def from_table(spark: SparkSession, table: pa.Table) -> DataFrame:
    """A table on the driver, as a DataFrame."""
    if pyspark.__version__ >= "4":
        return spark.createDataFrame(table, spark_schema(table.schema))
    return from_tables(spark, spark.sparkContext.parallelize([table], 1), table.schema)


def to_tables(frame: DataFrame) -> "RDD[pa.Table]":
    """A frame's rows, as distributed Arrow tables."""
    return internals.arrow_batches(frame).mapPartitions(lambda batches: gather(iter(batches)))


def gather(batches: Iterator[pa.RecordBatch], limit: int = 48 << 20) -> Iterator[pa.Table]:
    """Runs of batches as tables of about `limit` bytes."""
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= limit:
            yield pa.Table.from_batches(held).combine_chunks()
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held).combine_chunks()
