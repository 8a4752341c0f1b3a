"""spark-submit jobs/ingest.py --out DIR --run-id ID ...: the flags are those of `cobuy ingest`."""

import sys

from cobuy.cli import main

sys.exit(main(["ingest", *sys.argv[1:]]))
