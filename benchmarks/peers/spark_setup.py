"""The session and the input that the Spark peers share: every core, and three partitions for each."""

import os
import sys

from pyspark.sql import SparkSession


def start():
    """The session, the distinct (user_id, item_id) pairs of the file in argv[1], and the output folder."""
    os.environ["PYSPARK_PYTHON"] = sys.executable
    spark = (
        SparkSession.builder.master("local[*]")
        .config("spark.driver.memory", os.environ.get("SPARK_DRIVER_MEMORY", "4g"))
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.sql.shuffle.partitions", 3 * len(os.sched_getaffinity(0)))
        .config("spark.ui.enabled", "false")
        .getOrCreate()
    )
    rows = spark.read.csv(sys.argv[1], header=True)
    pairs = rows.select(rows.user_id.cast("int"), rows.item_id.cast("int")).distinct().cache()
    return spark, pairs, f"{sys.argv[2]}/recommendations"
