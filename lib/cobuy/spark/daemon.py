"""Local mode's parent of the Python workers: PySpark's own, with the slow start done once, before it forks."""

import gc
import importlib
import sys

if __name__ == "__main__":
    # Spark puts its zips first. They hold no bytecode, and every task would read their directories again.
    sys.path[:] = [path for path in sys.path if not path.endswith((".zip", ".jar"))]
    for path in [path for path in sys.path_importer_cache if ".zip" in path or ".jar" in path]:
        del sys.path_importer_cache[path]
    daemon = importlib.import_module("pyspark.daemon")
    for module in ("cobuy.recommend.rows", "cobuy.ingest"):
        importlib.import_module(module)
    # A worker collects garbage after every task, and need not walk these modules each time.
    gc.freeze()
    daemon.manager()
