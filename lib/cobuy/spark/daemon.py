"""Local mode's parent of the Python workers: PySpark's own, with the slow start done once, before it forks."""

import importlib
import sys
import sysconfig

from cobuy.spark.worker import settle

if __name__ == "__main__":
    # Spark puts its zips first. They hold no bytecode, so an installed pyspark is better off without its own.
    own = sysconfig.get_path("purelib")
    sys.path[:] = [
        path for path in sys.path if not (path.startswith(own) and path.endswith((".zip", ".jar")))
    ]
    daemon = importlib.import_module("pyspark.daemon")
    for module in ("cobuy.recommend.rows", "cobuy.ingest.scan"):
        importlib.import_module(module)
    # Numba readies itself on a kernel's first call.
    importlib.import_module("cobuy.engine.kernels.select").key_index(0)
    settle()
    daemon.manager()
