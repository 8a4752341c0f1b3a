"""spark-submit jobs/publish.py --out DIR --run-id ID ...: the flags are those of `cobuy publish`."""

import sys

from cobuy.cli import main

sys.exit(main(["publish", *sys.argv[1:]]))
