"""spark-submit jobs/similarity.py --out DIR --run-id ID ...: the flags are those of `cobuy similarity`."""

import sys

from cobuy.cli import main

sys.exit(main(["similarity", *sys.argv[1:]]))
