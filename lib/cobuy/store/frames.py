"""The rows of the tables under OUT, read and written by delta-spark."""

from delta.tables import DeltaTable
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cobuy.errors import CobuyError
from cobuy.spark.arrow import spark_schema
from cobuy.store.delta import STATISTICS, Table

_FILE_ROWS = 2_000_000  # a change to one row rewrites its whole file


def read_table(spark: SparkSession, table: Table, version: int | None = None) -> DataFrame:
    """The rows at a version, or at the latest if that one's files were vacuumed. A column that it lacks is null."""
    if (opened := table.open(version)) is None:
        raise CobuyError(f"The table {table.location} is missing. Restore it, or make a new run.")
    rows = spark.read.format("delta").option("versionAsOf", opened.version()).load(table.location.spark)
    lacking = (field for field in spark_schema(table.schema) if field.name not in rows.columns)
    return rows.withColumns({field.name: F.lit(None).cast(field.dataType) for field in lacking}).select(
        table.schema.names
    )


def write_table(rows: DataFrame, table: Table, mode: str = "overwrite", **options: str) -> None:
    created = {} if _evolve(rows.sparkSession, table) else table.properties
    if mode == "overwrite" and "clustering" in table.writer_features:
        options.setdefault("replaceWhere", "true")  # or else it would undo a user's CLUSTER BY
    rows.write.format("delta").mode(mode).options(maxRecordsPerFile=_FILE_ROWS, **created, **options).save(
        table.location.spark
    )


def delta_table(spark: SparkSession, table: Table) -> DeltaTable:
    _evolve(spark, table)
    return DeltaTable.forPath(spark, table.location.spark)


def _evolve(spark: SparkSession, table: Table) -> bool:
    """Give an existing table the columns and statistics that it lacks. Returns whether there is one."""
    if (opened := table.open()) is None:
        return False
    present = {field.name for field in opened.schema().fields}
    if new := [field for field in spark_schema(table.schema) if field.name not in present]:
        columns = ", ".join(f"{field.name} {field.dataType.simpleString()}" for field in new)
        spark.sql(f"ALTER TABLE {table.sql_name} ADD COLUMNS ({columns})")
    counted = opened.metadata().configuration.get(STATISTICS, "")
    if new or not counted:
        names = dict.fromkeys(f"{table.properties[STATISTICS]},{counted}".strip(",").split(","))
        spark.sql(f"ALTER TABLE {table.sql_name} SET TBLPROPERTIES ('{STATISTICS}' = '{','.join(names)}')")
    return True
