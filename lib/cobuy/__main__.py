import sys

from cobuy.cli import main

sys.exit(main())
