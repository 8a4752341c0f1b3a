from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from cobuy.config.modeling import EngineSettings
from cobuy.engine.blocks import Engine
from cobuy.engine.matrix import Matrix
from cobuy.engine.panel import Measure
from cobuy.engine.product import Mask, Product, largest_terms, score_pairs, top_k
from cobuy.store.matrices import load_matrices, save_matrices
from engine.dense_answers import listed, random_matrix, ranking, scores


@pytest.fixture(params=["broadcast", "grid"])
def engine(request, spark):
    return Engine.of(spark, EngineSettings(broadcast_mb=100 if request.param == "broadcast" else 0.001))


def spread(engine, rng, array, sparse=True):
    """In uneven blocks, some of them empty."""
    axes = [
        engine.axis_of(np.diff([0, *sorted(rng.integers(0, size, 2)), size, size])) for size in array.shape
    ]
    return Matrix.of(csr_array(array) if sparse else array, *axes)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(["jaccard", "cosine", "dice", "count"])))
def test_neighbors_equal_dense_numpy(engine, seed, name):
    rng = np.random.default_rng(seed)
    x = random_matrix(rng, (60, 40), 0.15)
    matrix = spread(engine, rng, x)

    found = top_k(Product(matrix.T, matrix, Measure(name, 1)), 7, Mask.off_diagonal(matrix.T))

    assert listed(found.whole()) == ranking(scores(x.T, x, name, 1) * (1 - np.eye(40)), 7)


def test_pairs_are_scored_and_explained(engine):
    rng = np.random.default_rng(0)
    a, b = random_matrix(rng, (30, 20), 0.3, (1, 2)), random_matrix(rng, (20, 25), 0.3, (1, 3))
    product = Product(spread(engine, rng, a), spread(engine, rng, b))
    pairs = top_k(product, 5)
    at = pairs.whole().nonzero()

    inners = np.concatenate([inners for _, inners in largest_terms(product, pairs).collect()])

    np.testing.assert_array_equal(np.concatenate(score_pairs(product, pairs).collect()), (a @ b)[at])
    np.testing.assert_array_equal(inners, (a[:, :, None] * b[None]).argmax(axis=1)[at])


def test_stored_embeddings_give_the_dense_lists(engine, out):
    rng = np.random.default_rng(0)
    users, items = (random_matrix(rng, (rows, 8), 1, (-1, 1, 2)) for rows in (30, 5000))
    save_matrices(
        {"users": spread(engine, rng, users, False), "items": spread(engine, rng, items, False)}, out
    )
    stored = load_matrices(engine, out)

    found = top_k(Product(stored["users"], stored["items"].T), 4)

    assert listed(found.whole()) == ranking(users @ items.T, 4, np.ones((30, 5000), bool))


def test_many_blocks_are_summed_in_a_tree(spark):
    axis = Engine.of(spark).axis_of([2] * 11)
    assert axis.ranges().map(list).reduce(lambda a, b: a + b) == list(range(22))


def test_a_large_broadcast_is_mapped_and_aligned(spark):
    engine = Engine.of(spark)
    shared = engine.broadcast({"numbers": np.arange(100_000)})

    def look(_):
        numbers = shared.value["numbers"]
        return shared._mapped() is not None, numbers.ctypes.data % 64, numbers.sum()

    assert engine.axis_of([1]).ranges().map(look).collect() == [(True, 0, 99_999 * 50_000)]


@pytest.mark.parametrize("blocks", [2, 70])
def test_sums_are_the_same_whether_or_not_they_are_shuffled(spark, blocks):
    axis = Engine.of(spark).axis_of([1] * blocks)
    numbers = np.arange(10.0).reshape(5, 2)
    total = axis.ranges().sum(lambda total, span: np.add(total, numbers * span.stop, out=total), (5, 2))
    np.testing.assert_array_equal(total, numbers * blocks * (blocks + 1) / 2)


def test_a_matrix_past_the_limit_on_results_comes_in_several_jobs(spark):
    engine, whole = (
        replace(Engine.of(spark), result_bytes=300),
        np.arange(60, dtype=np.float32).reshape(12, 5),
    )
    matrix = Matrix.of(whole, engine.axis_of([3, 3, 3, 3])).persist()
    scheduler = spark.sparkContext._jsc.sc().dagScheduler()
    jobs_before = scheduler.numTotalJobs()
    np.testing.assert_array_equal(matrix.whole(), whole)
    assert scheduler.numTotalJobs() - jobs_before == 2
