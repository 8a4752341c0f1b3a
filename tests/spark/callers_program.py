"""A user's program, whose session knows nothing of Delta. Its argument is an empty folder."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from delta import DeltaTable
from pyspark.sql import SparkSession

from cobuy.spark.internals import in_session
from cobuy.spark.session import borrowed, session

folder = Path(sys.argv[1])
mine = (
    SparkSession.builder.config("spark.ui.enabled", "false")
    .config("spark.sql.shuffle.partitions", "1")
    .config("spark.databricks.delta.snapshotPartitions", "1")
    .config("spark.sql.session.timeZone", "Asia/Kathmandu")
    .getOrCreate()
)
mine.range(4, numPartitions=1).createTempView("four")
settings = mine.sql("SET").collect()


def ids(frame):
    return sorted(row.id for row in frame.collect())


def use_delta(spark, path):
    spark.table("four").write.format("delta").mode("overwrite").save(path)
    spark.sql(f"ALTER TABLE delta.`{path}` SET TBLPROPERTIES (delta.enableDeletionVectors = true)")
    table = DeltaTable.forPath(spark, path)
    table.alias("old").merge(
        spark.range(3, 5).alias("new"), "old.id = new.id"
    ).whenNotMatchedInsertAll().execute()
    table.delete("id = 1")
    assert list(Path(path).glob("deletion_vector*"))
    return spark.read.format("delta").load(path)


def assert_untouched():
    assert mine.sql("SET").collect() == settings
    assert SparkSession.builder.getOrCreate() is mine
    assert SparkSession.getActiveSession().conf.get("spark.sql.catalog.spark_catalog", None) is None
    active = getattr(mine._jvm, mine._jsparkSession.getClass().getName())
    assert active.getActiveSession().get() == active.getDefaultSession().get() == mine._jsparkSession
    assert "Delta" not in mine.newSession()._jsparkSession.sessionState().sqlParser().toString()


with session() as spark, ThreadPoolExecutor(1) as pool:
    frame = pool.submit(use_delta, spark, str(folder / "table")).result()
    assert spark.conf.get("spark.sql.session.timeZone") == "Asia/Kathmandu"
    result = in_session(mine, frame)
    spark.sql("SELECT timestamp '0001-01-02' AS at").write.parquet(str(folder / "ancient"))
    assert spark.read.parquet(str(folder / "ancient")).selectExpr("year(at)").first()[0] == 1
assert_untouched()
result.createTempView("result")
assert ids(mine.table("result")) == [0, 2, 3, 4]

moved = (folder / "table").rename(folder / "moved")  # to a path that Delta has not cached
with borrowed(mine) as spark:
    assert ids(spark.read.format("delta").load(str(moved))) == [0, 2, 3, 4]
with borrowed(mine) as lent:
    assert ids(lent.table("four")) == [0, 1, 2, 3]
assert_untouched()
