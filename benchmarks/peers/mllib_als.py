# /// script
# dependencies = ["pyspark==4.1.4", "numpy"]
# ///
"""MLlib's implicit ALS: rank 64, 10 rounds, top 20 for all users.

It cannot leave out a user's own items, so it is asked for 40, and those are dropped afterward.
"""

from pyspark.ml.recommendation import ALS
from pyspark.sql import Window
from pyspark.sql import functions as F
from spark_setup import start

spark, pairs, out = start()
als = ALS(rank=64, maxIter=10, implicitPrefs=True, alpha=10, userCol="user_id", itemCol="item_id", seed=0)
lists = als.fit(pairs.withColumn("rating", F.lit(1.0))).recommendForAllUsers(40)
rows = lists.select("user_id", F.inline("recommendations")).join(pairs, ["user_id", "item_id"], "left_anti")
ranked = rows.withColumn("rank", F.row_number().over(Window.partitionBy("user_id").orderBy(F.desc("rating"))))
ranked.where("rank <= 20").write.parquet(out)
