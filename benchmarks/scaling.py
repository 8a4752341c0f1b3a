"""The default model on Spark standalone, with one worker and with two, of one core each."""

import argparse
import os
import tempfile

from measure import print_header, print_row, submit

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("events")
args = parser.parse_args()
cores = sorted(os.sched_getaffinity(0))


def stages(workers):
    # Or a lone worker's JVM and Python would each take a core.
    os.sched_setaffinity(0, cores[:workers])
    settings = ["--set", "evaluate.enabled=false"]
    with tempfile.TemporaryDirectory() as out:
        flags = ["--events", args.events, "--out", out, *settings]
        return submit("cli", "run", *flags, master=f"local-cluster[{workers},1,4096]").stages


one, two = stages(1), stages(2)
print_header("stage", "one worker", "two workers", "ratio")
for name in ("ingest", "graph", "similarity", "recommend"):
    print_row(name, one[name], two[name], f"{one[name] / two[name]:.2f}")
