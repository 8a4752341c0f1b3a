"""Every command's time on one log, each as a whole process."""

import argparse
import tempfile
from pathlib import Path

from measure import COBUY, measure, print_header, print_row, submit
from pyarrow import csv

from cobuy.query.snapshot import Snapshot
from cobuy.store.work import STAGES

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("events")
parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
parser.add_argument("--skip", nargs="+", default=[], help="commands to leave out, or spark-submit")
parser.add_argument("--other", help="another version's cobuy command, whose run is timed too")
args = parser.parse_args()
inputs = ["--events", args.events, *(flag for setting in args.set for flag in ("--set", setting))]


def report(name, *costs):
    seconds, memory = sum(cost.seconds for cost in costs), max(cost.memory_gib for cost in costs)
    print_row(name, f"{seconds:.1f}", f"{memory:.1f}" if memory else "")


def cobuy(name, *words):
    if name.split()[0] not in args.skip:
        report(f"`{name}`", measure([*COBUY, *name.split(), *words, "--out", out]))


with tempfile.TemporaryDirectory() as out:
    print_header("command", "seconds", "peak GiB")
    cobuy("run", *inputs)
    user, item = Snapshot(out).rows("select user_id, item_id from recommendations limit 1")[0].values()
    sample = Path(out, "histories.csv")
    lines = "select 'new-' || user_id as user_id, item_id from recommendations where rank <= 5 order by 1 limit 50000"
    csv.write_csv(Snapshot(out).select(lines), sample)
    cobuy("score", "--events", sample, "--to", Path(out, "scored"))
    cobuy("audience", item, "--size", "1000", "--to", Path(out, "audience.csv"))
    cobuy("republish", "--set", f"rules.deny={item}")
    cobuy("rollback")
    cobuy("analyze")
    cobuy("report")
    cobuy("show user", user)
    cobuy("show item", item)
    cobuy("show why", user, item)
    cobuy("show best-sellers")
    cobuy("compare")
    cobuy("tune --seconds 30")
    cobuy("forget", user)
    cobuy("vacuum --keep 1")

if args.other:
    with tempfile.TemporaryDirectory() as out:
        report("the other version's `run`", measure([args.other, "run", *inputs, "--out", out]))

if "spark-submit" not in args.skip:
    with tempfile.TemporaryDirectory() as out:
        costs = [submit(stage, *inputs, "--out", out, "--run-id", "staged") for stage in STAGES]
        report("the six stages under spark-submit", *costs)
