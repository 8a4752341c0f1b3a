# /// script
# dependencies = ["pyspark==4.1.4"]
# ///
"""The textbook recommender on Spark: Jaccard by a self-join, 100 neighbors, top 20, Parquet out."""

from pyspark.sql import Window
from pyspark.sql import functions as F
from spark_setup import start


def best(rows, owner, other, k):
    order = Window.partitionBy(owner).orderBy(F.desc("score"), other)
    return rows.withColumn("rank", F.row_number().over(order)).where(F.col("rank") <= k)


spark, pairs, out = start()
buyers = pairs.groupBy("item_id").count()
shared = (
    pairs.join(pairs.withColumnRenamed("item_id", "other"), "user_id")
    .where("item_id != other")
    .groupBy("item_id", "other")
    .agg(F.count("*").alias("both"))
    .join(F.broadcast(buyers.toDF("item_id", "a")), "item_id")
    .join(F.broadcast(buyers.toDF("other", "b")), "other")
)
jaccard = shared.select("item_id", "other", F.expr("both / (a + b - both)").alias("score"))
neighbors = best(jaccard, "item_id", "other", 100).drop("rank")
scores = (
    pairs.withColumnRenamed("item_id", "other")
    .join(neighbors, "other")
    .groupBy("user_id", "item_id")
    .agg(F.sum("score").alias("score"))
    .join(pairs, ["user_id", "item_id"], "left_anti")
)
best(scores, "user_id", "item_id", 20).write.parquet(out)
