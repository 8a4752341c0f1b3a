"""The quality of groups: `cobuy analyze` beside label propagation, and beside igraph's Leiden.

    uv run --with igraph benchmarks/groups.py planted --customers 5000 --out DIR
    uv run --with igraph benchmarks/groups.py compare --out DIR

`planted` generates a shop, runs cobuy on it, and scores both tables against the planted groups. `compare`
takes any analyzed run, and scores each method on the run's published `also_bought` graph.
"""

import argparse
import random
import resource
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from graphframes import GraphFrame
from scipy.sparse import coo_array
from scipy.special import comb

from cobuy.cli import main
from cobuy.query.render import render
from cobuy.query.snapshot import Snapshot
from cobuy.spark import arrow
from cobuy.spark.session import session

GROUPS, LOYALTY = 20, 0.85


def adjusted_rand(first, second):
    codes = [np.unique(labels, return_inverse=True)[1] for labels in (first, second)]
    table = coo_array((np.ones(len(first)), codes)).tocsr()
    both, rows, columns = (comb(counts, 2).sum() for counts in (table.data, table.sum(1), table.sum(0)))
    chance = rows * columns / comb(len(first), 2)
    return (both - chance) / ((rows + columns) / 2 - chance)


def write_planted(file, customers):
    """An id modulo GROUPS is its group. Customers buy 4 to 8 times, mostly from theirs, by a power law."""
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(customers), rng.integers(4, 9, customers))
    groups = np.where(rng.random(len(users)) < LOYALTY, users, rng.integers(GROUPS, size=len(users))) % GROUPS
    places = (max(50, customers // 400) * rng.random(len(users)) ** 2).astype(int)
    pq.write_table(pa.table({"user_id": users, "item_id": places * GROUPS + groups}), file)


def planted(out, customers):
    Path(out).mkdir(parents=True, exist_ok=True)
    write_planted(f"{out}/planted.parquet", customers)
    quick = ["--set", "model.name=popular", "--set", "evaluate.enabled=false", "--set", "recommend.k=1"]
    assert main(["run", "--events", f"{out}/planted.parquet", "--out", out, *quick]) == 0
    started = time.monotonic()
    assert main(["analyze", "--out", out]) == 0
    seconds, peak = time.monotonic() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"\nanalyze took {seconds:.0f} s, and the driver's Python peaked at {peak:,} MiB")
    for table, key in (("item_groups", "item_id"), ("customer_segments", "user_id")):
        rows = Snapshot(out).select(f"select cast({key} as int) % {GROUPS} as planted, group_id from {table}")
        print(f"{table}: {rows.num_rows:,} rows, adjusted Rand index {adjusted_rand(*rows.columns):.3f}")


def compare(spark, out, is_planted=False):
    import igraph

    shop = Snapshot(out)
    links = shop.rows(
        "select item_id, similar_item_id, score from similar_items "
        "where relation = 'also_bought' order by 1, 2"
    )
    graph = igraph.Graph.TupleList((tuple(row.values()) for row in links), weights=True).simplify(
        combine_edges="max"
    )
    names = graph.vs["name"]
    ours = {row["item_id"]: row["group_id"] for row in shop.rows("select * from item_groups")}

    ends = np.array(graph.get_edgelist())
    edges = pa.table({"src": ends.ravel(), "dst": ends[:, ::-1].ravel()})
    frame = GraphFrame(spark.range(len(names)), arrow.from_table(spark, edges))
    propagated = [row.label for row in frame.labelPropagation(maxIter=10).orderBy("id").collect()]
    random.seed(0)
    tries = [graph.community_leiden("modularity", "weight", n_iterations=-1) for _ in range(10)]
    methods = {
        "cobuy analyze": [ours[name] for name in names],
        "igraph's Leiden, best of 10": max(tries, key=lambda found: found.modularity).membership,
        "GraphFrames' label propagation": propagated,
    }
    rows = []
    for method, labels in methods.items():
        _, groups, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        row = {"method": method, "groups": len(sizes), "largest": sizes.max() / len(names)}
        row["modularity"] = graph.modularity(groups.tolist(), "weight")
        if is_planted:
            row["adjusted_rand"] = adjusted_rand([int(name) % GROUPS for name in names], groups)
        rows.append(row)
    print(f"\n{len(names):,} items and {len(ends):,} edges\n{render(pa.Table.from_pylist(rows))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["planted", "compare"])
    parser.add_argument("--out", required=True)
    parser.add_argument("--customers", type=int, default=5000)
    args = parser.parse_args()
    with session() as spark:
        if args.task == "planted":
            planted(args.out, args.customers)
        if args.task == "compare" or args.customers <= 100_000:
            compare(spark, args.out, args.task == "planted")
