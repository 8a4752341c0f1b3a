"""Taking erased users out of the Delta tables: out of their rows, their deletion vectors and their logs."""

import json
import re
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cobuy.publish.writer import Writer
from cobuy.spark import arrow
from cobuy.spark.steps import concurrently, labeled
from cobuy.store.delta import Table
from cobuy.store.erased import Erased
from cobuy.store.frames import delta_table, read_table
from cobuy.store.location import Location
from cobuy.tables import PERSONAL, SCHEMAS, USER, USER_KIND

# The columns by which each table's rows are matched. Edges name a user by number.
_COLUMNS = {
    name: found
    for name, schema in SCHEMAS.items()
    if (
        found := [
            column for column in (USER, "similar_user_id", "key", "raw", "src") if column in schema.names
        ]
    )
}
TABLES = tuple(_COLUMNS)


def delete_rows(writer: Writer, erased: Erased) -> Counter[str]:
    """Returns how many rows each table lost."""
    spark, names = writer.spark, [name for name in TABLES if Table(writer.out, name).open()]

    def delete(name: str) -> int:
        table = Table(writer.out, name)
        with labeled(spark, f"erase from {name}"):
            lost = sum(_delete(writer, table, column, erased) for column in _COLUMNS[name])
            opened = table.open()
            if opened and "deletionVectors" in (opened.protocol().reader_features or []):
                spark.sql(f"REORG TABLE {table.sql_name} APPLY (PURGE)")  # such a row is still in its file
        return lost

    # `vertices` goes last, since only it says whose the edges are.
    first = [name for name in names if name != "vertices"]
    lost = Counter(dict(zip(first, concurrently(spark, delete, first), strict=True)))
    return lost + Counter(vertices=delete("vertices") if "vertices" in names else 0)


def _delete(writer: Writer, table: Table, column: str, erased: Erased) -> int:
    """By MERGE, since Delta's log would keep the ids in a DELETE's predicate."""
    spark = writer.spark
    if column == "src":
        rows = _theirs(read_table(spark, Table(table.out, "vertices")), "key", erased).select(
            F.col("id").alias("src")
        )
        rows = read_table(spark, table).join(F.broadcast(rows), "src", "left_semi")
    else:
        rows = _theirs(read_table(spark, table), column, erased)
    found = rows.groupBy(column).count().collect()
    if found:
        values = pa.table({"value": pa.array([row[0] for row in found], table.schema.field(column).type)})
        matches = f"rows.{column} = erased.value" + (
            f" and rows.kind = '{USER_KIND}'" if column == "key" else ""
        )
        writer.check()
        merge = (
            delta_table(spark, table)
            .alias("rows")
            .merge(arrow.from_table(spark, values).alias("erased"), matches)
        )
        merge.whenMatchedDelete().execute()
    return sum(row["count"] for row in found)


def _theirs(rows: DataFrame, column: str, erased: Erased) -> DataFrame:
    rows = (
        rows.where(F.col("kind") == USER_KIND).select("id", column)
        if column == "key"
        else rows.select(column)
    )
    if erased.plain and column != "raw":
        ids = arrow.from_table(rows.sparkSession, pa.table({column: erased.plain}))
        return rows.join(F.broadcast(ids), column, "left_semi")
    test = erased.mentions if column == "raw" else erased.matches
    return rows.mapInArrow(
        lambda batches: (batch.filter(test(batch[column])) for batch in batches), rows.schema
    )


def cut_logs(writer: Writer, erased: Erased) -> None:
    """A user's own commands can put ids in a log, as a predicate or as statistics. Such a log starts afresh."""
    for table in (Table(writer.out, name) for name in TABLES):
        commits = [
            file
            for file in (table.location / "_delta_log").listing()
            if re.fullmatch(r"\d+\.json", file.name)
        ]
        if erased.mentions(
            pa.array([text for file in commits for text in _telling_texts(file)], pa.string())
        ).true_count:
            writer.check()
            _cut_log(writer.spark, table)


def _telling_texts(commit: Location) -> Iterator[str]:
    """The predicates of a commit, and its files' least, greatest and partition values in personal columns."""
    with commit.fs.open_input_stream(commit.path) as stream:
        actions = [body for line in stream.read().splitlines() for body in json.loads(line).values()]
    for action in actions:
        stats = json.loads(action.get("stats") or "{}")
        values = [stats.get("minValues", {}), stats.get("maxValues", {}), action.get("partitionValues") or {}]
        yield from (
            value
            for each in values
            for name, value in each.items()
            if name in PERSONAL or name.startswith("col-")
            if isinstance(value, str)
        )
        # Spark numbers a predicate's columns, as in id#12, and such a number is no one's id.
        parameters = action.get("operationParameters") or {}
        yield from (
            re.sub(r"#\d+", "", str(text)) for name, text in parameters.items() if "predicate" in name.lower()
        )


def _cut_log(spark: SparkSession, table: Table) -> None:
    """Checkpoint, and delete the older commits, as Delta itself would after 30 days."""
    opened = table.open()
    assert opened is not None
    interval = opened.metadata().configuration.get("delta.checkpointInterval", "10")
    for value in ("1", interval):  # the first of these commits writes a checkpoint
        spark.sql(
            f"ALTER TABLE {table.sql_name} SET TBLPROPERTIES ('delta.checkpointInterval' = '{int(value)}')"
        )
    files = {
        file: int(found[1])
        for file in (table.location / "_delta_log").listing()
        if (found := re.match(r"\.?(\d+)\.", file.name))
    }
    checkpoint = max(version for file, version in files.items() if ".checkpoint." in file.name)
    for file, version in sorted(files.items(), key=lambda entry: entry[1]):
        if version < checkpoint:
            file.delete()
