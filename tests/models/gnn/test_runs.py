"""The graph neural models within a run. The contract tests cover their lists."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from cobuy.cli import main
from cobuy.engine import csr
from cobuy.engine.blocks import Engine
from cobuy.engine.matrix import Matrix
from cobuy.errors import CobuyError
from cobuy.evaluate.ratings import rating_errors
from cobuy.models import model_of
from cobuy.models.model import ITEM_RATING_VECTORS, USER_RATING_VECTORS, USER_VECTORS
from cobuy.store.delta import Table
from small_shops import graph_of, settings, two_tastes


@pytest.fixture(scope="module")
def graph(spark):
    return graph_of(spark, two_tastes())


def test_gcn_publishes_rating_errors_and_the_vectors_behind_its_lists(spark, tmp_path, out):
    users, items = (np.random.default_rng(0).random((150, 40)) < 0.4).nonzero()
    lines = [
        f"{user},{item},{5 if user % 2 == item % 2 else 1}" for user, item in zip(users, items, strict=True)
    ]
    (tmp_path / "ratings.csv").write_text("\n".join(["user_id,item_id,rating", *lines]))
    chosen = ["--set", "model.name=gcn", "--set", "gnn.max_steps=30"]
    assert main(["run", "--events", str(tmp_path / "ratings.csv"), "--out", str(out), *chosen]) == 0

    def read(name):
        return Table(out, name).read().to_pylist()

    metrics = {row["metric"]: row["value"] for row in read("metrics") if row["model"] == "gcn"}
    assert 0 < metrics["mae"] <= metrics["rmse"] < 0.7  # the mean is off by 2
    vectors = {(row["kind"], row["key"]): row["vector"] for row in read("embeddings")}
    assert len(vectors) == 150 + 40
    for row in read("recommendations"):
        score = np.dot(vectors["user", row["user_id"]], vectors["item", row["item_id"]])
        assert row["score"] == pytest.approx(score, abs=1e-4)


def test_rating_errors_count_every_held_out_rating(spark):
    engine = Engine.of(spark)
    users, items = engine.axis_of([1, 1]), engine.axis_of([2])
    fitted = {
        USER_RATING_VECTORS: Matrix.of(np.float32([[1], [2]]), users),
        ITEM_RATING_VECTORS: Matrix.of(np.float32([[1], [2]]), items),
    }
    held = Matrix.of(csr.make([0, 2, 3], [0, 1, 1], [0, 5, 4], 2), users, items)  # predicted: 1, 2 and 4
    assert rating_errors(fitted, held) == pytest.approx({"rmse": (10 / 3) ** 0.5, "mae": 4 / 3})
    assert rating_errors(fitted, Matrix.of(csr.typed(csr_array((2, 2))), users, items)) == {}
    assert rating_errors({}, held) == {}


def test_hybrid_takes_the_score_as_a_signal_for_the_users_asked(graph):
    chosen = settings(model__gnn_signal="lightgcn", gnn__max_steps=10)
    query_users = graph.history.map(
        lambda history, rows: history.of_users(np.array(rows) < 5), graph.users.ranges()
    )
    fitted = model_of(chosen).fit(graph)
    signals = model_of(chosen).score(graph, fitted, query_users)
    [scored] = [scores.left.whole() for signal, scores in signals.items() if signal.name == "gnn"]
    assert np.flatnonzero(scored.any(axis=1)).tolist() == [0, 1, 2, 3, 4]
    assert scored[:5].tolist() == fitted[USER_VECTORS].whole()[:5].tolist()


def test_a_graph_that_is_too_large_is_refused_with_the_estimate(graph):
    with pytest.raises(CobuyError, match=r"300 users, 60 items .* needs about 0\.00\d+ GiB .* allows 0\.001"):
        model_of(settings(model__name="lightgcn", gnn__memory_gb=0.001)).fit(graph)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_named():
    with pytest.raises(CobuyError, match="finds no GPU"):
        model_of(settings(model__name="gcn", gnn__device="cuda")).check()


def test_without_torch_a_run_gives_the_install_command(tmp_path):
    (tmp_path / "events.csv").write_text("user_id,item_id\nann,A\n")
    script = (
        "import sys; sys.modules['torch'] = None; from cobuy.cli import main; sys.exit(main(sys.argv[1:]))"
    )
    words = ["run", "--events", "events.csv", "--out", "out", "--set", "model.name=lightgcn"]
    done = subprocess.run(
        [sys.executable, "-c", script, *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "pip install '.[gnn]'" in done.stderr
    assert "Traceback" not in done.stderr
