"""Runs a cobuy command and kills it with SIGKILL, just before or just after a change under OUT.

killer.py every TEMPLATE COMMAND...   on copies TEMPLATE-1, TEMPLATE-2...: copy N dies at point N
killer.py POINT OUT COMMAND...        once, at the first point of that name, such as "after commit edges"
"""

import itertools
import os
import shutil
import signal
import sys

from cobuy import publish
from cobuy.cli import main
from cobuy.operate.writing import writing
from cobuy.store.delta import Table
from cobuy.store.location import Location
from cobuy.store.work import Work


def arm(is_fatal):
    def guard(owner, method):
        real = getattr(owner, method)

        def guarded(self, *args, **options):
            reach(f"before {method} {self.name}")
            result = real(self, *args, **options)
            reach(f"after {method} {self.name}")
            return result

        setattr(owner, method, guarded)

    def reach(point):
        if is_fatal(point):
            print(point, flush=True)
            os.kill(os.getpid(), signal.SIGKILL)

    guard(Table, "commit")
    for method in ("write_json", "write_parquet", "copy_to", "delete"):
        guard(Location, method)


def run(out, command):
    if command[0] == "publish-without-spark":
        with writing(Location(out)) as lease:
            publish.publish(None, Work(Location(out), command[1]), lease)
        return 0
    return main([*command, "--out", out])


def die_at(number, out, command):
    # Between two changes nothing differs on disk, so only commits get a point on both sides.
    reached = itertools.count(1)
    arm(lambda point: point.startswith(("after", "before commit")) and next(reached) == number)
    os._exit(run(out, command))


if __name__ == "__main__":
    where, out, *command = sys.argv[1:]
    if where != "every":
        arm(where.__eq__)
        sys.exit(run(out, command))
    for number in itertools.count(1):
        copy = str(shutil.copytree(out, f"{out}-{number}"))
        if os.fork() == 0:  # which spares each victim the imports
            die_at(number, copy, command)
        if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
            sys.exit(status)
