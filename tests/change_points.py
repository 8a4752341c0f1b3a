"""The points at which a command changes what lies under OUT, to stop it there.

As a script it runs a command, and dies by SIGKILL at the first point of a name, such as "after commit edges":

    change_points.py POINT COMMAND...
"""

import os
import signal
import sys
import threading

import deltalake
import pytest
from delta.tables import DeltaMergeBuilder
from pyspark.sql import DataFrameWriter

from cobuy.cli import main
from cobuy.store.location import Location


def watch(patch, reach):
    """Call `reach` with each point's name. One change happens at a time, and none while `reach` runs."""
    lock = threading.RLock()

    def guard(owner, method, name_of):
        real = getattr(owner, method)

        def guarded(*args, **options):
            with lock:
                reach(f"before {name_of(*args)}")
                result = real(*args, **options)
                reach(f"after {name_of(*args)}")
            return result

        patch.setattr(owner, method, guarded)

    def commit(path):
        return f"commit {path.rstrip('/').rpartition('/')[2]}"

    guard(DataFrameWriter, "save", lambda _, path: commit(path))
    guard(DeltaMergeBuilder, "execute", lambda _: "commit merge")
    guard(deltalake, "write_deltalake", lambda path, _: commit(path))
    guard(deltalake.DeltaTable, "restore", lambda table, _: commit(table.table_uri))
    for method in ("write_json", "write_parquet", "copy_to", "delete"):
        guard(Location, method, lambda file, *_, method=method: f"{method} {file.name}")


if __name__ == "__main__":
    fatal, *command = sys.argv[1:]
    watch(pytest.MonkeyPatch(), lambda point: point == fatal and os.killpg(0, signal.SIGKILL))
    sys.exit(main(command))
