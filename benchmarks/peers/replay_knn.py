# /// script
# requires-python = "==3.11.*"
# dependencies = ["replay-rec[spark]==0.22.0", "setuptools"]
# ///
"""RePlay's ItemKNN: 100 neighbors, top 20."""

from pyspark.sql import Window
from pyspark.sql import functions as F
from replay.data import Dataset, FeatureHint, FeatureInfo, FeatureSchema, FeatureType
from replay.models import ItemKNN
from replay.utils.session_handler import State
from spark_setup import start

spark, pairs, out = start()
State(spark)
columns = [
    FeatureInfo("user_id", FeatureType.CATEGORICAL, FeatureHint.QUERY_ID),
    FeatureInfo("item_id", FeatureType.CATEGORICAL, FeatureHint.ITEM_ID),
    FeatureInfo("rating", FeatureType.NUMERICAL, FeatureHint.RATING),
]
dataset = Dataset(FeatureSchema(columns), pairs.withColumn("rating", F.lit(1.0)), check_consistency=False)
rows = ItemKNN(num_neighbours=100).fit_predict(dataset, k=20)
ranked = rows.withColumn("rank", F.row_number().over(Window.partitionBy("user_id").orderBy(F.desc("rating"))))
ranked.write.parquet(out)
