"""Skewed logs, each beside an even one with as many events and items."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import cobuy_run, measure, print_header, print_row

EVENTS, USERS, ITEMS, CATALOG, TAGS = 1_000_000, 100_000, 200_000, 500_000, 5000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
args = parser.parse_args()

rng = np.random.default_rng(0)
users, items = rng.integers(USERS, size=EVENTS), rng.integers(ITEMS, size=EVENTS)


def log(first_users=(), first_items=()):
    """The even log, with its first rows replaced."""
    pairs = {"user_id": (first_users, users), "item_id": (first_items, items)}
    return {name: np.r_[np.array(first, int), rest[len(first) :]] for name, (first, rest) in pairs.items()}


def seconds(events, tags=None):
    with tempfile.TemporaryDirectory() as scratch:
        events_file, items_file = Path(scratch, "events.parquet"), Path(scratch, "items.parquet")
        pq.write_table(pa.table(events), events_file)
        if tags:
            ids = np.arange(CATALOG)
            pq.write_table(pa.table({"item_id": ids, "tag": [f"t{n}" for n in ids % tags]}), items_file)
        settings = ["evaluate.enabled=false", *args.set]
        return measure(cobuy_run(events_file, f"{scratch}/out", *settings, items=tags and items_file)).seconds


def report(case, skewed, even):
    print_row(case, f"{skewed:.0f}", f"{even:.0f}", f"{skewed / even:.2f}")


print_header("case", "seconds", "even log", "ratio")
plain = seconds(log())
report(f"a crawler with {ITEMS:,} items", seconds(log([USERS] * ITEMS, range(ITEMS))), plain)
report("an item that everyone bought", seconds(log(range(USERS), [0] * USERS)), plain)
report(f"{CATALOG:,} items with one tag", seconds(log(), tags=1), seconds(log(), tags=TAGS))
