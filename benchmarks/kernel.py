"""The sparse kernel beside similaripy and implicit, on one core each: 100 neighbors, and then top 20.

Run with: uv run --with similaripy --with implicit benchmarks/kernel.py LOG.csv
"""

import sys
import timeit

import numpy as np
import similaripy
from implicit.nearest_neighbours import CosineRecommender
from measure import print_header, print_row
from pyarrow import csv
from scipy.sparse import csr_array, csr_matrix

from cobuy.engine import csr
from cobuy.engine.panel import Measure, Panel

log = csv.read_csv(sys.argv[1])
users, items = (
    log[name].combine_chunks().dictionary_encode().indices.to_numpy() for name in ("user_id", "item_id")
)
by_degree = np.argsort(np.argsort(-np.bincount(items), kind="stable"))
x = csr.with_values(csr.typed(csr_array((np.ones(len(users)), (users, by_degree[items])))), 1)
xt, width = csr.typed(x.T.tocsr()), x.shape[1]
jaccard, quiet = Measure("jaccard"), {"num_threads": 1, "verbose": False, "format_output": "csr"}


def neighbors():
    return Panel.whole(x, jaccard).top_k(xt, csr.diagonal(range(width), width), measure=jaccard, k=100)[0]


by_source, model, history = (
    csr.typed(neighbors().T.tocsr()),
    CosineRecommender(K=101, num_threads=1),
    csr_matrix(x, dtype=float),
)


def implicit_lists():
    model.recommend(np.arange(x.shape[0]), history, N=20)


races = {
    "neighbors": [
        neighbors,
        lambda: similaripy.jaccard(xt, x, k=101, **quiet),
        lambda: model.fit(history, show_progress=False),
    ],
    "lists": [
        lambda: Panel.whole(by_source, Measure()).top_k(x, x, measure=Measure(), k=20),
        lambda: similaripy.dot_product(x, by_source, k=20, filter_cols=x, **quiet),
        implicit_lists,
    ],
}
print_header("seconds", "cobuy", "similaripy", "implicit", "lead over the faster")
for name, runners in races.items():
    ours, *others = (min(timeit.repeat(runner, number=1, repeat=2)) for runner in runners)
    print_row(name, *(f"{seconds:.2f}" for seconds in (ours, *others)), f"{min(others) / ours:.1f}x")
