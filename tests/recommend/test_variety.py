import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.recommend.likeness import by_title
from cobuy.recommend.variety import Variety
from engine.dense_answers import listed, random_matrix


def test_each_further_item_of_a_kind_costs_more():
    kinds = csr.typed(csr_array([[1, 0], [1, 0], [1, 0], [0, 1], [0, 0]]))
    ranked = csr.make([0, 5], range(5), [10, 9, 8, 6, 3], 5)

    found, positions = Variety(kinds, 0.5).rerank(ranked, 5)

    assert listed(found) == [[(0, 10), (3, 6), (1, 4.5), (4, 3), (2, 2)]]
    assert positions.tolist() == [0, 3, 1, 4, 2]
    assert Variety(kinds, 0).rerank(ranked, 5)[0] is ranked


@given(st.integers(0, 10**6), st.integers(1, 12))
def test_the_order_is_greedy_and_scores_of_either_sign_fall(seed, k):
    rng = np.random.default_rng(seed)
    kinds = random_matrix(rng, (30, 8), 0.25) * rng.random((30, 8))
    kinds /= np.maximum(np.linalg.norm(kinds, axis=1, keepdims=True), 1e-9)
    kept = 1 - 0.4 * np.minimum(1, 2 * kinds @ kinds.T) ** 2
    ranked = csr.best(csr.typed(csr_array(random_matrix(rng, (5, 30), 0.3) * rng.normal(size=(5, 30)))), 30)[
        0
    ]

    found, _ = Variety(csr.typed(csr_array(kinds)), 0.4).rerank(ranked, k)

    for before, after in zip(listed(ranked), listed(found), strict=True):
        left, scores = dict(before), [score for _, score in after]
        assert scores == sorted(scores, reverse=True)
        for item, score in after[:k]:
            assert (score, score) == pytest.approx((max(left.values()), left.pop(item)), rel=1e-4)
            left = {other: value * kept[item, other] ** np.sign(value) for other, value in left.items()}


def test_a_title_tells_the_kind_by_its_noun_and_not_by_its_pattern():
    things, patterns = (
        ("mug", "lunch bag", "apron", "plate"),
        ("red floral", "blue paisley", "vintage woodland"),
    )
    titles = [f"{pattern} {thing}" for thing in things for pattern in patterns]
    vectors = by_title(pa.chunked_array([titles]), np.repeat([3.0, 5, 12, 8], 3)).toarray()
    same_thing = np.kron(np.eye(4), np.ones((3, 3))) > 0
    assert (vectors @ vectors.T)[same_thing].min() > 0.5
    assert (vectors @ vectors.T)[~same_thing].max() < 0.3
