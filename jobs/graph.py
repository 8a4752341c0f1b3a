"""spark-submit jobs/graph.py --out DIR --run-id ID ...: the flags are those of `cobuy graph`."""

import sys

from cobuy.cli import main

# Databricks fails a task on any SystemExit, even that of success.
if code := main(["graph", *sys.argv[1:]]):
    sys.exit(code)
