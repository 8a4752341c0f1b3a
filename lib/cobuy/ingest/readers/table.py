"""Delta tables, tables in Spark's catalog and a caller's DataFrames, all of which Spark reads."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema

from cobuy.errors import CobuyError
from cobuy.ingest.layouts.vocabulary import Vocabulary
from cobuy.ingest.readers.files import TABLE, File, open_delta
from cobuy.ingest.readers.nested import field_names
from cobuy.ingest.readers.source import Rows, Source
from cobuy.spark.arrow import collect, gather
from cobuy.store.location import Location

FRAME = File("the DataFrame")
_ADDING = ("WRITE", "STREAMING UPDATE", "COPY INTO")


def open_table(spark: SparkSession, file: File, stamp: str | None = None) -> DataFrame:
    """A Delta table is read at the version in a stamp, by default the file's own."""
    try:
        if not file.delta_table:
            return spark.table(file.name.removeprefix(TABLE))
        version = str(stamp or file.stamp).split()[1]
        rows = (
            spark.read.format("delta").option("versionAsOf", version).load(Location(file.delta_table).spark)
        )
        for key, value in file.partitions.items():
            rows = rows.where(rows[f"`{key}`"].eqNullSafe(F.lit(value).cast(rows.schema[key].dataType)))
        return rows
    except PySparkException as error:
        raise CobuyError(f"Cannot read {file.name}: {str(error).splitlines()[0]}") from error


def appended_rows(spark: SparkSession, file: File, stamp: str | None) -> DataFrame | None:
    """The rows that a Delta table has gained since it had that stamp, if nothing else has happened to it."""
    if not (file.delta_table and stamp and file.stamp and stamp.split()[0] == file.stamp.split()[0]):
        return None
    then, now = (int(each.split()[1]) for each in (stamp, file.stamp))
    commits = list(open_delta(Location(file.delta_table), now).history(now - then)) if now > then else []
    appends = [
        c for c in commits if c.get("operation") in _ADDING and "Append" in c["operationParameters"].values()
    ]
    if not commits or len(appends) < now - then:
        return None
    rows = open_table(spark, file)
    added = set(rows.inputFiles()) - set(open_table(spark, file, stamp).inputFiles())
    return rows.where(F.col("_metadata.file_name").isin([path.rpartition("/")[2] for path in added]))


def frame_source(file: File, frame: DataFrame, vocabulary: Vocabulary) -> Source:
    names = tuple(field_names(to_arrow_schema(frame.schema)))
    return Source(file, "table", names, vocabulary.layout_of(names))


def frame_batches(source: Source, batches: Iterable[pa.RecordBatch]) -> Iterator[Rows]:
    """The rows that `mapInArrow` hands to a task."""
    return map(source.arrow_rows, gather(iter(batches)))


def frame_rows(file: File, frame: DataFrame) -> Rows:
    """A catalog-sized frame, on the driver."""
    # Numbered columns, because Spark would read a dot in a name as a nested field.
    numbered = frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))
    rows = collect(numbered, to_arrow_schema(numbered.schema)).rename_columns(frame.columns)
    return Source(file, "table", tuple(field_names(rows.schema))).arrow_rows(rows)
