"""Taking erased users out of the Delta tables: their rows, and those behind deletion vectors."""

from collections import Counter

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cobuy.publish.writer import Writer
from cobuy.spark import arrow
from cobuy.spark.steps import concurrently, labeled
from cobuy.store.delta import Table
from cobuy.store.erased import Erased
from cobuy.store.frames import delta_table, read_table
from cobuy.tables import ANONYMOUS, EMAIL, SCHEMAS, USER, USER_KIND

# The columns by which each table's rows are matched. Edges name a user by number.
_MATCHED = (USER, "similar_user_id", "alias", "key", "raw", "src", EMAIL, ANONYMOUS)
_COLUMNS = {
    name: found
    for name, schema in SCHEMAS.items()
    if (found := [column for column in _MATCHED if column in schema.names])
}
TABLES = tuple(_COLUMNS)


def delete_rows(writer: Writer, erased: Erased) -> Counter[str]:
    """Returns how many rows each table lost."""
    spark, names = writer.spark, [name for name in TABLES if Table(writer.out, name).open()]

    def delete(name: str) -> int:
        table = Table(writer.out, name)
        with labeled(spark, f"erase from {name}"):
            lost = sum(_delete(writer, table, column, erased) for column in _COLUMNS[name])
            if "deletionVectors" in table.writer_features:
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
        matches = f"rows.{column} = erased.value"
        if column == "key":
            matches += f" and rows.kind = '{USER_KIND}'"
        target, source = (
            delta_table(spark, table).alias("rows"),
            arrow.from_table(spark, values).alias("erased"),
        )
        writer.check()
        merge = target.merge(source, matches)
        if column in (EMAIL, ANONYMOUS):
            # The user's own rows are gone by now. These are other people's, on a device or email that they shared.
            merge.whenMatchedUpdate(set={column: "null"}).execute()
            return 0
        merge.whenMatchedDelete().execute()
    return sum(row["count"] for row in found)


def _theirs(rows: DataFrame, column: str, erased: Erased) -> DataFrame:
    """The erased users' values in a column. Of vertices and embeddings, only users' count."""
    if column == "key":
        rows = rows.where(F.col("kind") == USER_KIND)
    rows = rows.select(column, *{"id"}.intersection(rows.columns))
    if erased.plain and column != "raw":
        ids = arrow.from_table(rows.sparkSession, pa.table({"erased": erased.plain}))
        folded = F.when(F.col(column).contains("@"), F.lower(column)).otherwise(F.col(column))
        return rows.join(F.broadcast(ids), folded == F.col("erased"), "left_semi")
    test = erased.mentions if column == "raw" else erased.matches
    return rows.mapInArrow(
        lambda batches: (batch.filter(test(batch[column])) for batch in batches), rows.schema
    )
