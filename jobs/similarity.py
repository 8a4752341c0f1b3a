"""spark-submit jobs/similarity.py --out DIR --run-id ID ...: the flags are those of `cobuy similarity`."""

import sys

from cobuy.cli import main

# Databricks fails a task on any SystemExit, even that of success.
if code := main(["similarity", *sys.argv[1:]]):
    sys.exit(code)
