import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.panel import Measure, Panel, merge_ranked
from engine.dense_answers import listed, random_matrix, ranking, scores, sums

seeds = st.integers(0, 10**6)
densities = st.sampled_from([0, 0.02, 0.2, 0.9])
ks = st.sampled_from([1, 3, 20, 1000])


def operands(seed, density, values):
    rng = np.random.default_rng(seed)
    rows, inner, width = rng.integers(1, [12, 30, 900])
    return (
        rng,
        random_matrix(rng, (rows, inner), 0.3, values),
        random_matrix(rng, (inner, width), density, values),
    )


def halves(b, measure):
    cut, width = b.shape[1] // 2, b.shape[1]
    return [
        Panel.part(csr_array(part.T), start, width, measure)
        for start, part in ((0, b[:, :cut]), (cut, b[:, cut:]))
    ]


@given(
    seeds,
    densities,
    ks,
    st.sampled_from(["dot", "count", "jaccard", "dice", "cosine"]),
    st.sampled_from([0, 2.5]),
    st.sampled_from([(1,), (0.5, 1, 3)]),
    st.sampled_from([0, 2]),
)
def test_top_k_equals_dense_numpy_whole_and_in_panels(seed, density, k, name, shrink, values, least):
    rng, a, b = operands(seed, density, values)
    excluded = random_matrix(rng, (len(a), b.shape[1]), 0.1)
    multipliers = rng.choice([0, 1, 1, 2], b.shape[1])
    totals = sums(a, b, name)
    expected = ranking(scores(a, b, name, shrink) * multipliers * (excluded == 0) * (totals >= least), k)

    measure = Measure(name, shrink)
    options = {"measure": measure, "k": k, "multipliers": multipliers, "least": least}
    whole = Panel.whole(csr_array(b), measure).top_k(csr_array(a), csr_array(excluded), **options)
    parts = [panel.top_k(csr_array(a), csr_array(excluded), **options) for panel in halves(b, measure)]

    for best, behind in (whole, merge_ranked(parts, k)):
        assert listed(best) == expected
        assert list(behind) == [totals[i, j] for i, row in enumerate(expected) for j, _ in row]


@given(seeds, densities, ks)
def test_terms_that_cancel_list_a_column_once(seed, density, k):
    _, a, b = operands(seed, density, (-1, 1))
    best, _ = Panel.whole(csr_array(b), Measure()).top_k(csr_array(a), measure=Measure(), k=k)
    assert listed(best) == ranking(a @ b, k)


@given(seeds, densities)
def test_pairs_get_their_sums_and_largest_terms(seed, density):
    rng, a, b = operands(seed, density, (0.5, 1, 3))
    pairs = csr_array(random_matrix(rng, (len(a), b.shape[1]), 0.2))
    at = pairs.nonzero()
    terms = a[:, :, None] * b[None]
    inners = np.where(terms.max(axis=1) > 0, terms.argmax(axis=1), -1)

    for panels in ([Panel.whole(csr_array(b), Measure())], halves(b, Measure())):
        found = sum(panel.sums_at(csr_array(a), pairs, measure=Measure()) for panel in panels)
        largest = np.max(
            [panel.largest_terms(csr_array(a), pairs, measure=Measure()) for panel in panels], axis=0
        )
        np.testing.assert_array_equal(found, (a @ b)[at])
        np.testing.assert_array_equal(largest, [terms.max(axis=1)[at], inners[at]])


@given(seeds, st.booleans())
def test_largest_terms_are_found_in_long_rows(seed, by_rank):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(3, size=(8, 5)), rng.integers(4, size=(5, 300))
    pairs, right = csr_array(random_matrix(rng, (8, 300), 0.02)), csr.typed(csr_array(b))
    panel = Panel.whole(csr.best(right, 300)[0] if by_rank else right, Measure())
    terms, _ = panel.largest_terms(csr_array(a), pairs, measure=Measure())
    np.testing.assert_array_equal(terms, (a[:, :, None] * b[None]).max(axis=1)[pairs.nonzero()])


@given(seeds, st.sampled_from([1, 20, 300]), st.sampled_from([2, 4096]))
def test_hubs_change_no_result(seed, k, levels):
    rng, width = np.random.default_rng(seed), 30_000
    a = rng.integers(3, size=(6, 5)).astype(float)
    b = random_matrix(rng, (5, width), 0.002).astype(float)
    b[[0, 3]] = rng.integers(levels + 1, size=(2, width)) / 4096
    excluded, multipliers = rng.random((6, width)) < 0.1, rng.choice([0, 1, 1 + seed % 2], width)

    for panels in ([Panel.whole(csr_array(b), Measure())], halves(b, Measure())):
        options = {"measure": Measure(), "k": k, "multipliers": multipliers}
        best, _ = merge_ranked(
            [each.top_k(csr_array(a), csr_array(excluded), **options) for each in panels], k
        )
        assert any(panel.hubs for panel in panels)
        expected = np.where(excluded, 0, a @ b * multipliers)
        for row, order in enumerate(np.argsort(-expected, kind="stable")[:, :k]):
            own, wanted = slice(*best.indptr[row : row + 2]), order[expected[row, order] > 0]
            assert best.indices[own].tolist() == wanted.tolist()
            assert best.data[own].tolist() == expected[row, wanted].tolist()


@given(seeds, ks)
def test_embeddings_rank_negative_scores_and_boost_them_upward(seed, k):
    rng, a, b = operands(seed, 1, (-2, -1, 1))
    excluded = random_matrix(rng, (len(a), b.shape[1]), 0.1)
    multipliers = rng.choice([0, 1, 2], b.shape[1])
    boosted = np.where(a @ b > 0, a @ b * multipliers, a @ b / np.maximum(multipliers, 1))
    allowed = (excluded == 0) & (multipliers > 0) & a.any(axis=1)[:, None]

    panel = Panel.whole(b, Measure())
    best, _ = panel.top_k(a, csr_array(excluded), measure=Measure(), k=k, multipliers=multipliers)

    assert listed(best) == ranking(boosted, k, allowed)
    np.testing.assert_array_equal(
        panel.sums_at(a, csr_array(excluded), measure=Measure()), (a @ b)[excluded > 0]
    )
