import time
from pathlib import Path

import numpy as np

from cobuy.spark.share import LARGE, Shared


def test_a_large_broadcast_leaves_the_disk_once_no_job_can_need_it(spark):
    def share():
        return Shared(spark.sparkContext, np.ones(LARGE, np.uint8))

    def lineage(shared):
        ones = spark.sparkContext.range(1, numSlices=1).map(lambda _: int(shared.value.sum()))
        return ones.union(spark.sparkContext.emptyRDD())  # only the JVM now knows the function

    needed, unneeded = lineage(share()), Path(share()._payload._path)
    for _ in range(20):
        if not unneeded.exists():
            break
        time.sleep(0.5)  # Py4J lets go of objects in the background
        share()

    assert not unneeded.exists()
    assert needed.collect() == [LARGE]
