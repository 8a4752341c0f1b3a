"""spark-submit jobs/recommend.py --out DIR --run-id ID ...: the flags are those of `cobuy recommend`."""

import sys

from cobuy.cli import main

sys.exit(main(["recommend", *sys.argv[1:]]))
