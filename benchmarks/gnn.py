"""The graph neural models on a suite (a folder with train.csv.gz and test.csv.gz), without Spark.

    python benchmarks/gnn.py race SUITE                  lightgcn beside a plain loop over PyG's LightGCN
    python benchmarks/gnn.py train SUITE --set model.name=gcn      one model's time and accuracy

Lists leave out every item that the user has in the training file. Times leave out imports and reading.
"""

import argparse
import logging
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from scipy.sparse import csr_array
from torch_geometric.nn import LightGCN

from cobuy.config import Settings, load_settings
from cobuy.engine import csr
from cobuy.engine.hashing import hash_keys
from cobuy.engine.kernels import dense
from cobuy.evaluate.metrics import NAMES, per_user
from cobuy.graph import kinds
from cobuy.graph.history import History
from cobuy.models.gnn.adjacency import Adjacency
from cobuy.models.gnn.edges import Edges, edge_block
from cobuy.models.gnn.embed import embed

PEER_BATCH, PEER_LAYERS, PEER_EPOCHS_PER_SCORE, PEER_PATIENCE = 8192, 2, 5, 4


@dataclass(frozen=True)
class Suite:
    """Every training row counts as a purchase, and the catalog is not read."""

    edges: Edges
    test: csr_array
    wanted: np.ndarray  # each user's test items, with those that training lacks

    @classmethod
    def read(cls, folder: Path, seed: int) -> "Suite":
        train, test = (
            pd.read_csv(folder / name, usecols=["user_id", "item_id"], dtype=str).drop_duplicates()
            for name in ("train.csv.gz", "test.csv.gz")
        )
        users = pd.Index(pd.concat([train, test]).user_id.unique()).sort_values()
        items = train.item_id.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
        ones = np.ones(len(train), np.int8)
        columns = {"row": users.get_indexer(train.user_id), "item": items.get_indexer(train.item_id)}
        table = pa.table(columns | {"kind": kinds.PURCHASE * ones, "liked": ones > 0, "weight": ones})
        history, hashes = (
            History.of(table, np.arange(len(users)), len(items)),
            hash_keys(pa.array(users.tolist())),
        )
        # The product's own split needs Spark, which this race leaves out.
        validation = csr.where(history.pairs, np.random.default_rng(seed).random(history.pairs.nnz) < 0.1)
        block = edge_block(
            history, range(len(users)), hashes, validation, strongest=kinds.PURCHASE, seed=seed
        )
        owners, asked = users.get_indexer(test.user_id), items.get_indexer(test.item_id)
        known, shape = asked >= 0, (len(users), len(items))
        pairs = csr_array((np.ones(known.sum()), (owners[known], asked[known])), shape)
        return cls(Edges(block, *shape), pairs, np.bincount(owners, minlength=len(users)))

    def score(self, users: np.ndarray, items: np.ndarray, k: int) -> dict[str, float]:
        seen = self.edges.matrix()
        best = dense.top_k(users, items, (seen.indptr, seen.indices), np.ones(len(items), np.float32), k)
        ranked = csr.make(*best, len(items))
        hits = csr.contains(self.test, csr.row_numbers(ranked), ranked.indices)
        means = per_user(ranked, hits, self.wanted, k)[self.wanted > 0].mean(axis=0)
        return {name: round(float(means[NAMES.index(name)]), 4) for name in ("recall", "ndcg")}


def run_cobuy(suite: Suite, settings: Settings) -> dict[str, float]:
    """The whole training, with its validations and the steps after its best."""
    began = time.perf_counter()
    vectors, _ = embed(settings.model.name, suite.edges, None, settings.gnn)
    seconds = round(time.perf_counter() - began, 1)
    return suite.score(vectors.users, vectors.items, settings.recommend.k) | {"seconds": seconds}


def run_peer(suite: Suite, settings: Settings, rate: float, cap: float) -> dict[str, float]:
    """BPR on mini-batches, at the epoch that is best on the test pairs. Scoring is off its clock.

    It is given a normalized CSR adjacency, so that it need not normalize and gather the edges at each step.
    """
    torch.manual_seed(settings.gnn.seed)
    users, items = suite.edges.users, suite.edges.items
    adjacency = Adjacency.of(suite.edges.matrix(), torch.device("cpu")).normalized
    pairs = torch.tensor(np.stack([suite.edges["user"], suite.edges["item"] + users]), dtype=torch.int64)
    model = LightGCN(users + items, settings.gnn.dimensions, PEER_LAYERS, normalize=False)
    optimizer = torch.optim.Adam(model.parameters(), rate)
    best, seconds, epoch = {"recall": -1.0, "epoch": 0}, 0.0, 0
    while seconds < cap and epoch - best["epoch"] < PEER_PATIENCE * PEER_EPOCHS_PER_SCORE:
        began = time.perf_counter()
        for _ in range(PEER_EPOCHS_PER_SCORE):
            for batch in torch.randperm(pairs.shape[1]).split(PEER_BATCH):
                negatives = torch.stack([pairs[0, batch], torch.randint(users, users + items, batch.shape)])
                labeled = torch.cat([pairs[:, batch], negatives], dim=1)
                optimizer.zero_grad()
                model.recommendation_loss(*model(adjacency, labeled).chunk(2), labeled.unique()).backward()
                optimizer.step()
        seconds, epoch = seconds + time.perf_counter() - began, epoch + PEER_EPOCHS_PER_SCORE
        vectors = model.get_embedding(adjacency).detach().numpy()
        now = suite.score(vectors[:users], vectors[users:], settings.recommend.k)
        now |= {"seconds": round(seconds, 1), "epoch": epoch}
        logging.info("peer: %s", now)
        best = max(best, now, key=lambda figures: figures["recall"])
    return best | {"capped": epoch - best["epoch"] < PEER_PATIENCE * PEER_EPOCHS_PER_SCORE}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["race", "train"])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--peer-rate", type=float, default=0.01, help="the plain loop's learning rate")
    parser.add_argument("--peer-seconds", type=float, default=600, help="the cap on its training time")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    settings = load_settings(overrides=["model.name=lightgcn", "gnn.device=cpu", *arguments.set])
    suite = Suite.read(arguments.suite, settings.gnn.seed)
    print(settings.model.name, run_cobuy(suite, settings), flush=True)
    if arguments.task == "race":
        print("plain loop", run_peer(suite, settings, arguments.peer_rate, arguments.peer_seconds))


if __name__ == "__main__":
    main()
