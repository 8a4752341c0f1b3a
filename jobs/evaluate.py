"""spark-submit jobs/evaluate.py --out DIR --run-id ID ...: the flags are those of `cobuy evaluate`."""

import sys

from cobuy.cli import main

sys.exit(main(["evaluate", *sys.argv[1:]]))
