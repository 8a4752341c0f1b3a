"""spark-submit jobs/evaluate.py --out DIR --run-id ID ...: the flags are those of `cobuy evaluate`."""

import sys

from cobuy.cli import main

# Databricks fails a task on any SystemExit, even that of success.
if code := main(["evaluate", *sys.argv[1:]]):
    sys.exit(code)
