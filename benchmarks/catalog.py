"""Default runs on large catalogs: one that dwarfs its log, and one on a standalone cluster beside local mode."""

import argparse
import tempfile
from pathlib import Path

from deltalake import DeltaTable, QueryBuilder
from logs import generate, titled_catalog
from measure import cobuy_run, measure, print_header, print_row, submit
from pyarrow import table

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("case", choices=["titled", "cluster"])
parser.add_argument("--items", type=int, required=True)
parser.add_argument("--events", type=int, required=True)
args = parser.parse_args()


def report(name, cost):
    print_row(
        name,
        f"{cost.seconds:.0f}",
        f"{cost.cpu_seconds:.0f}",
        f"{cost.memory_gib:.1f}",
        f"{cost.disk_gib:.1f}",
    )


def differing_rows(first, second):
    query = QueryBuilder()
    for name, out in (("a", first), ("b", second)):
        query.register(name, DeltaTable(out / "recommendations"))
    differing = "(a.item_id is distinct from b.item_id) or (a.score is distinct from b.score)"
    sql = f"select count(*) filter (where {differing}), count(*) from a full join b using (user_id, rank)"
    return [column[0].as_py() for column in table(query.execute(sql).read_all()).columns]


with tempfile.TemporaryDirectory() as folder:
    local, cluster = Path(folder, "local"), Path(folder, "cluster")
    events = generate(Path(folder, "events.csv"), args.events, items=args.items)
    print_header("run", "seconds", "CPU seconds", "peak GiB", "peak scratch GiB")
    if args.case == "titled":
        report(
            "local",
            measure(cobuy_run(events, local, items=titled_catalog(Path(folder, "items.csv"), args.items))),
        )
    else:
        flags = "--events", events, "--out", cluster
        report("2 workers of 4 slots", submit("cli", "run", *flags, master="local-cluster[2,4,4096]"))
        report("local, without evaluation", measure(cobuy_run(events, local, "evaluate.enabled=false")))
        print("{:,} of {:,} rows of recommendations differ.".format(*differing_rows(local, cluster)))
