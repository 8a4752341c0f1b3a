"""Any cobuy command on a cluster: spark-submit jobs/cli.py doctor --out DIR"""

import sys

from cobuy.cli import main

# Databricks fails a task on any SystemExit, even that of success.
if code := main():
    sys.exit(code)
