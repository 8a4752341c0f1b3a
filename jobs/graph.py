"""spark-submit jobs/graph.py --out DIR --run-id ID ...: the flags are those of `cobuy graph`."""

import sys

from cobuy.cli import main

sys.exit(main(["graph", *sys.argv[1:]]))
