"""Each model against its definition, worked out densely."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.kernels import regression
from cobuy.errors import CobuyError
from cobuy.models import model_of
from cobuy.models.hybrid.recency import fit_sequences
from cobuy.models.nearest import Clusters, normalized
from cobuy.recommend import rows
from engine.dense_answers import random_matrix, ranking, scores
from small_shops import (
    catalog,
    event,
    from_matrix,
    graph_of,
    ids,
    lists_of,
    purchases,
    relations_of,
    settings,
    two_tastes,
)


def by_popularity(matrix):
    """With items in the order that settles ties."""
    return matrix[:, np.argsort(-matrix.sum(axis=0), kind="stable")]


X = by_popularity(random_matrix(np.random.default_rng(0), (50, 30), 0.25))
GENRES = random_matrix(np.random.default_rng(1), (30, 4), 0.5)


@pytest.fixture(scope="module")
def graph(spark):
    items = {
        f"i{item:03}": {"genre": "|".join(map(str, np.flatnonzero(row)))}
        for item, row in enumerate(GENRES)
        if row.any()
    }
    return graph_of(spark, from_matrix(X), catalog(**items))


def nearest(similarity, k):
    kept = np.zeros_like(similarity)
    for row, best in enumerate(ranking(similarity * (1 - np.eye(len(similarity))), k)):
        for column, score in best:
            kept[row, column] = score
    return kept


def assert_lists(lists, expected, k=5):
    for user, best in enumerate(ranking(expected * (X == 0), k)):
        own = [row for row in lists[f"u{user:03}"] if row["source"] != "popular"]
        assert [row["score"] for row in own] == pytest.approx([score for _, score in best], rel=1e-5)
        assert [expected[user, int(row["item_id"][1:])] for row in own] == pytest.approx(
            [row["score"] for row in own], rel=1e-5
        )


@pytest.mark.parametrize(
    ("measure", "weight"), [("jaccard", 0), ("cosine", 0), ("dice", 0), ("jaccard", 0.2), ("jaccard", 1)]
)
def test_item_scores_a_candidate_by_its_own_neighbors(graph, measure, weight):
    vectors = np.vstack([X, weight * GENRES.T])
    neighbors = nearest(scores(vectors.T, vectors, measure, 1), 6)
    values = {"similarity__measure": measure, "similarity__content_weight": weight, "similarity__shrink": 1}

    lists = lists_of(graph, settings(model__name="item", similarity__neighbors=6, recommend__k=5, **values))

    assert_lists(lists, X @ neighbors.T)
    for user, listed in lists.items():
        for row in (row for row in listed if row["source"] == "item"):
            terms = X[int(user[1:])] * neighbors[int(row["item_id"][1:])]
            assert terms[int(row["because_item_id"][1:])] == pytest.approx(terms.max())


def test_user_scores_by_neighbors_and_publishes_them(graph):
    chosen, neighbors = (
        settings(model__name="user", similarity__neighbors=6, recommend__k=5),
        nearest(scores(X, X.T, "jaccard"), 6),
    )
    assert_lists(lists_of(graph, chosen), neighbors @ X)

    [fitted] = model_of(chosen).fit(graph).values()
    found = [
        row
        for table in rows.similar_users(graph, fitted, chosen, "run").collect()
        for row in table.to_pylist()
    ]
    shared = {
        (int(row["user_id"][1:]), int(row["similar_user_id"][1:])): row["cooccurrences"] for row in found
    }
    assert shared == {pair: (X @ X.T)[pair] for pair in zip(*neighbors.nonzero(), strict=True)}


@pytest.mark.parametrize(("name", "beta"), [("p3alpha", 0), ("rp3beta", 0.5)])
def test_walks_take_three_steps(graph, name, beta):
    to_item, to_user = (X / X.sum(axis=1, keepdims=True)) ** 0.7, (X / X.sum(axis=0)).T ** 0.7
    expected = to_item @ ((to_user @ to_item) * (1 - np.eye(30))) / X.sum(axis=0) ** beta
    assert_lists(lists_of(graph, settings(model__name=name, model__alpha=0.7, recommend__k=5)), expected)


def test_counts_weigh_edges_and_repeats_count_once_in_also_bought(spark):
    events = [event("ann", item, day=day) for day, item in enumerate("AAAB")] + [event("bob", "A", day=0)]
    graph = graph_of(spark, events)

    [pair] = relations_of(graph, settings(similarity__min_cooccurrences=1))["also_bought", "A"]
    [row] = lists_of(graph, settings(model__name="item", similarity__weights="count"))["bob"]

    assert (pair["similar_item_id"], pair["score"], pair["cooccurrences"]) == (
        "B",
        0.5,
        1,
    )  # one shared buyer of two
    assert (row["item_id"], row["score"]) == ("B", 0.25)  # min(3, 1) over max(3, 1) + max(1, 0)
    for values, message in (
        ({"model__name": "content"}, "--items"),
        ({"model__name": "item", "similarity__weights": "rating"}, "needs ratings"),
    ):
        with pytest.raises(CobuyError, match=message):
            lists_of(graph, settings(**values))


def test_a_new_item_is_recommended_by_its_rare_words(spark):
    titles = {"A": "blue teapot", "B": "blue rug", "C": "blue lamp", "new": "green teapot"}
    graph = graph_of(
        spark, purchases(ann="A", bob="B C", cy="B"), catalog(**{k: {"title": t} for k, t in titles.items()})
    )
    for name in ("content", "hybrid"):
        first = lists_of(graph, settings(model__name=name))["ann"][0]
        assert (first["item_id"], first["source"], first["because_item_id"]) == ("new", name, "A")


def test_views_alone_give_lists_and_a_crawler_teaches_nothing(spark):
    seen = {"ann": "A B", "bob": "A B", "cy": "A", "bot": "A C D E"}
    events = [event(user, item, "view") for user, items in seen.items() for item in items.split()]
    chosen = settings(model__name="item", recommend__exclude="seen", graph__max_items_per_user=3)
    graph = graph_of(spark, events, chosen=chosen)

    lists = lists_of(graph, chosen)

    assert [(row["item_id"], row["source"]) for row in lists["cy"]] == [("B", "item")]
    assert ids(lists["bot"]) == "B"
    assert graph.metadata.counts["crawlers"] == 1


@examples(max_examples=2)
@given(st.integers(0, 10**6), st.sampled_from([0.1, 0.5]))
def test_also_bought_equals_a_motif_join_under_both_plans(spark, seed, density):
    events = from_matrix(random_matrix(np.random.default_rng(seed), (25, 15), density))
    graph = graph_of(spark, events, chosen=settings(engine__plan="grid", engine__broadcast_mb=0.001))
    motifs = graph.frame.find("(user)-[]->(a); (user)-[]->(b)").where("a.id != b.id")
    counts = (
        motifs.groupBy("a", "b")
        .count()
        .select("a.key", "b.key", "count", F.expr("a.degree + b.degree - count"))
    )
    expected = {
        (a, b): (both, np.float32(both / either)) for a, b, both, either in counts.collect() if both >= 2
    }

    for each in (graph, graph_of(spark, events)):
        found = [
            row
            for (name, _), listed in relations_of(each, settings()).items()
            if name == "also_bought"
            for row in listed
        ]
        assert {
            (row["item_id"], row["similar_item_id"]): (row["cooccurrences"], row["score"]) for row in found
        } == expected


@pytest.mark.slow
def test_hybrid_is_the_same_under_the_grid_plan(spark):
    broadcast, grid = (
        graph_of(spark, two_tastes(), chosen=settings(engine__plan=plan)) for plan in ("auto", "grid")
    )
    assert lists_of(grid, settings()) == lists_of(broadcast, settings())


def test_sequences_weigh_by_the_gap_all_along_a_long_history(spark):
    events = [event("ann", f"i{day:03}", day=day) for day in range(150)]
    found = fit_sequences(graph_of(spark, events), np.ones(150), skipped=frozenset())
    after = sum(np.eye(150, k=gap, dtype=np.float32) / gap for gap in range(1, 21))
    np.testing.assert_allclose(found["after"].whole().toarray(), after, rtol=1e-6)
    np.testing.assert_allclose(found["near"].whole().toarray(), after + after.T, rtol=1e-6)


@given(st.integers(0, 10**6))
def test_local_regressions_equal_a_dense_solve(seed):
    rng = np.random.default_rng(seed)
    sample = csr.typed(csr_array(random_matrix(rng, (12, 300), 0.3)))
    gram, chosen, ridge = (
        (sample @ sample.T).toarray(),
        rng.permutation(np.arange(1, 12, dtype=np.int32))[:8],
        np.full(12, 20.0),
    )

    pattern = np.array([0, 8], np.int32), chosen
    found = regression.regress(
        pattern, gram[0, chosen], (sample.indptr, sample.indices), 300, np.diag(gram).astype(float), ridge
    )

    expected = np.linalg.solve(gram[np.ix_(chosen, chosen)] + 20 * np.eye(8), gram[0, chosen])
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_a_search_by_cluster_finds_the_nearest_targets():
    rng = np.random.default_rng(0)
    vectors = normalized(
        rng.normal(size=(40, 16))[rng.integers(40, size=3000)] + rng.normal(size=(3000, 16)) / 3
    )
    targets, queries = np.arange(0, 3000, 2), np.vstack([vectors[:50], np.zeros((1, 16), np.float32)])

    found = Clusters.of(vectors, targets, fanout=150).search(queries, 10).toarray()

    exact = queries @ vectors.T * (np.arange(3000) % 2 == 0)
    np.testing.assert_allclose(found, exact * (exact >= np.sort(exact)[:, [-10]]), atol=1e-6)
