"""Training, without Spark."""

import logging
import re

import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy.sparse import csr_array

from cobuy.config.gnn import Gnn
from cobuy.engine.hashing import hash_fraction
from cobuy.graph import kinds
from cobuy.graph.history import History
from cobuy.models.gnn.checkpoint import Checkpoint
from cobuy.models.gnn.edges import Edges, edge_block
from cobuy.models.gnn.embed import embed
from cobuy.models.gnn.networks import Light
from cobuy.models.gnn.objectives import Ranking
from cobuy.models.gnn.training import train

USERS, ITEMS = 200, 60
MODELS = ["lightgcn", "gcn"]
SAME_TASTE = np.arange(USERS)[:, None] % 2 == np.arange(ITEMS) % 2
LUCK = np.random.default_rng(0).random((USERS, ITEMS))
BOUGHT = np.where(SAME_TASTE, 0.3, 0.01) > LUCK


def edges_of(kind, ratings=np.nan):
    """From a users x items array of kinds, which is 0 where there is no edge. About a tenth is held out."""
    kind = np.asarray(kind, np.int8)
    users, items = places = kind.nonzero()
    rating = np.broadcast_to(np.float32(ratings), kind.shape)[places]
    liked = np.isin(kind[places], [kinds.PURCHASE, kinds.VIEW])
    table = pa.table(
        {
            "row": users,
            "item": items,
            "kind": kind[places],
            "liked": liked,
            "weight": users * 0,
            "rating": rating,
        }
    )
    held = csr_array((kind > 0) & (hash_fraction(*np.indices(kind.shape), 1 << 31) < 0.1))
    history, hashes = (
        History.of(table, np.arange(len(kind)), kind.shape[1]),
        np.arange(len(kind), dtype=np.uint32),
    )
    return Edges(
        edge_block(history, range(len(kind)), hashes, held, strongest=kinds.PURCHASE, seed=0), *kind.shape
    )


def small(**values):
    return Gnn(**{"dimensions": 8, "negatives": 16, "max_steps": 40, "device": "cpu"} | values)


def best_unseen(vectors, seen):
    return np.where(seen, -np.inf, vectors.users @ vectors.items.T).argmax(axis=1)


@pytest.mark.parametrize("loss", ["softmax", "bpr"])
@pytest.mark.parametrize("name", MODELS)
def test_lists_follow_the_users_taste(name, loss):
    ranking, ratings = embed(name, edges_of(BOUGHT), None, small(loss=loss))
    assert SAME_TASTE[np.arange(USERS), best_unseen(ranking, BOUGHT)].mean() > 0.95
    assert ratings is None


def test_gcn_places_items_without_sales_by_their_features():
    edges, sides = edges_of(np.pad(BOUGHT, [(0, 0), (0, 20)])), np.arange(ITEMS + 20) % 2

    def matched(features):
        ranking, _ = embed("gcn", edges, features, Gnn())
        return ((ranking.users @ ranking.items[ITEMS:].T).argmax(axis=1) % 2 == np.arange(USERS) % 2).mean()

    assert matched(csr_array(np.eye(2)[sides])) > 0.95 > 0.8 > matched(None)


@pytest.mark.parametrize("scale", [1, 20])
def test_gcn_predicts_unseen_ratings_on_any_scale(scale):
    stars, rated = np.where(SAME_TASTE, 4, 1) + (np.arange(ITEMS) % 3 == 0), LUCK < 0.3
    edges = edges_of(rated * np.where(stars < 3, kinds.DISLIKE, kinds.PURCHASE), scale * stars)
    ranking, ratings = embed("gcn", edges, None, Gnn())
    errors = (ratings.users @ ratings.items.T / scale - stars)[~rated]
    assert np.sqrt(np.square(errors).mean()) < 0.5  # the mean is off by 1.57
    assert SAME_TASTE[np.arange(USERS), best_unseen(ranking, rated)].mean() > 0.95


def test_what_is_not_liked_teaches_no_taste():
    bought, viewed = kinds.PURCHASE, kinds.VIEW
    kind = [[bought, viewed, 0], [viewed | kinds.RETURN, kinds.TOUCH, 0], [kinds.DISLIKE, 0, 0]]
    edges = edges_of(kind, [[5], [np.nan], [1]])
    assert edges.matrix(edges["weight"]).toarray().tolist() == [[1, 0.5, 0], [0] * 3, [0] * 3]

    ranking, ratings = embed("gcn", edges, None, small())
    assert ranking.users.any(axis=1).tolist() == [True, False, False]
    assert ((ratings.users @ ratings.items.T)[1] > 1).all()  # without history, but on the scale


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", [[[0]], [[1]], [[1, 1], [1, 1]]])
def test_the_smallest_graphs_give_finite_vectors(name, kind):
    ranking, _ = embed(name, edges_of(kind), None, small(max_steps=2))
    assert np.isfinite(ranking.users @ ranking.items.T).all()
    assert ranking.users.any() == np.any(kind)


def test_the_seed_alone_decides_the_result():
    def vectors(seed):
        before = torch.get_rng_state()
        ranking, _ = embed("gcn", edges_of(BOUGHT), None, small(seed=seed, max_steps=2))
        assert torch.equal(before, torch.get_rng_state())
        torch.rand(1)
        return ranking.items.tolist()

    assert vectors(0) == vectors(0) != vectors(1)


def test_validation_edges_carry_no_messages_until_the_stop_is_chosen():
    edges, settings, graphs = edges_of(BOUGHT), small(max_steps=1), []
    held = edges.validation(np.ones(len(edges), bool))

    def objective_of(own):
        objective = Ranking(own, settings, torch.device("cpu"))
        graphs.append(objective.adjacency.normalized.to_dense()[:USERS, USERS:].numpy()[BOUGHT] > 0)
        return objective

    train("test", Light(USERS + ITEMS, 8, 2), objective_of, edges, held, settings, Checkpoint(None))
    assert held.mean() == pytest.approx(0.1, abs=0.02)
    assert graphs[0].tolist() == (~held).tolist()
    assert graphs[1].all()


def test_validation_takes_a_sample_of_many_users():
    edges = edges_of(np.ones((3000, 40)))
    assert len(set(edges["user"][edges.validation(np.ones(len(edges), bool))])) == 2000


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"max_steps": 1000}, "validation"),
        ({"max_steps": 5}, "the step limit"),
        ({"max_minutes": 1e-9}, "the time limit"),
    ],
)
def test_progress_says_why_training_stopped(caplog, limits, cause):
    with caplog.at_level(logging.INFO, "cobuy.models.gnn"):
        embed("lightgcn", edges_of(BOUGHT), None, small(**limits))
    assert "validation NDCG@20" in caplog.text
    assert f"stopped by {cause}," in caplog.text


@pytest.fixture
def interrupted(out, caplog):
    """Trains until Ctrl-C is pressed at step 20."""

    def press(record):
        if "step 20," in record.getMessage():
            raise KeyboardInterrupt
        return True

    caplog.set_level(logging.INFO, "cobuy.models.gnn")
    log = logging.getLogger("cobuy.models.gnn.training")
    log.addFilter(press)
    with pytest.raises(KeyboardInterrupt):
        embed("gcn", edges_of(BOUGHT), None, small(checkpoint_seconds=0), out)
    log.removeFilter(press)
    return out


def test_a_resumed_training_ends_as_an_unbroken_one(interrupted, caplog):
    resumed, _ = embed("gcn", edges_of(BOUGHT), None, small(), interrupted)
    assert re.findall(r"resuming at step (\d+)", caplog.text) == ["19"]
    assert not interrupted.listing()
    assert resumed.users.tolist() == embed("gcn", edges_of(BOUGHT), None, small())[0].users.tolist()


def test_other_edges_or_settings_do_not_resume(interrupted, caplog):
    embed("gcn", edges_of(BOUGHT[::-1]), None, small(max_steps=1), interrupted)
    embed("gcn", edges_of(BOUGHT), None, small(max_steps=1, learning_rate=0.01), interrupted)
    assert "resuming" not in caplog.text
