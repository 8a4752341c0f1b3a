"""Any cobuy command on a cluster: spark-submit jobs/cli.py doctor --out DIR"""

import sys

from cobuy.cli import main

sys.exit(main())
