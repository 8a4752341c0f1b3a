import json
import os
import subprocess
import sys

import numpy as np
import pytest

from cobuy.engine import csr
from cobuy.evaluate.metrics import NAMES, Totals, per_user

RANX = """
import json, sys, ranx
wanted, lists, names = json.load(sys.stdin)
print(json.dumps(ranx.evaluate(ranx.Qrels(wanted), ranx.Run(lists), names, make_comparable=True)))
"""


def test_metrics_agree_with_ranx():
    rng, k = np.random.default_rng(0), 10
    lists = [rng.permutation(40)[: rng.integers(0, k + 1)] for _ in range(60)]
    wanted = [rng.permutation(50)[: rng.integers(1, 20)] for _ in lists]
    ranked = csr.make(
        np.cumsum([0, *map(len, lists)]), np.concatenate(lists), np.ones(sum(map(len, lists))), 40
    )
    hits = np.concatenate([np.isin(listed, items) for listed, items in zip(lists, wanted, strict=True)])

    found = per_user(ranked, hits, np.array(list(map(len, wanted))), k).mean(axis=0)

    question = [
        {f"u{user}": {f"i{item}": 1 for item in items} for user, items in enumerate(wanted)},
        {
            f"u{user}": {f"i{item}": k - place for place, item in enumerate(items)}
            for user, items in enumerate(lists)
            if len(items)
        },
        [f"{name}@{k}" for name in NAMES],
    ]
    # Compiling ranx takes most of a minute, and it runs as plain Python too.
    env = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    answer = subprocess.check_output(
        [sys.executable, "-c", RANX], input=json.dumps(question).encode(), env=env
    )
    assert list(found) == pytest.approx(list(json.loads(answer).values()))


def test_blocks_add_up_and_the_bootstrap_matches_the_normal_interval():
    places = np.random.default_rng(0).integers(10, size=2000)
    ranked, held = (
        csr.repeated(np.arange(5), (2000, 10)),
        csr.from_rows(np.arange(2000), places, 1, (2000, 10)),
    )
    first, second = (
        Totals.of(ranked[users], held[users], np.ones(len(users), int), 5, users % 3, hashes=users)
        for users in np.split(np.arange(2000), [700])
    )

    ndcg = (places < 5) / np.log2(places + 2)
    totals, mean, error = first + second, ndcg.mean(), ndcg.std(ddof=1) / 2000**0.5

    assert (totals.means["ndcg"], totals.standard_errors["ndcg"]) == pytest.approx((mean, error))
    assert totals.intervals["ndcg"] == pytest.approx(
        [mean - 1.96 * error, mean + 1.96 * error], abs=error / 2
    )
    assert list(totals.by_band[:, 0]) == [667, 667, 666, 0, 0]
