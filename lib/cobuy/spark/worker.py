"""Spares a Python worker the tenth of a second that PySpark spends around each task."""

import gc
import sys
from functools import cache

_freeze_once = cache(gc.freeze)


def settle() -> None:
    # Before a task, PySpark has each importer of an archive read its directory again.
    for path in [path for path in sys.path_importer_cache if ".zip" in path or ".jar" in path]:
        del sys.path_importer_cache[path]
    # After it, PySpark collects garbage, and need not walk the modules each time.
    _freeze_once()
