from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.errors import CobuyError
from cobuy.recommend import item_rows
from cobuy.recommend.fill import Caps, fill
from cobuy.recommend.rules import make_rules
from engine.dense_answers import listed, random_matrix
from small_shops import catalog, event, graph_of, ids, lists_of, purchases, relations_of, settings

# With A, B was bought 4 times, C 3, D 2 and E once. F and G sold alone.
HISTORIES = {
    "u1": "A B C D E",
    "u2": "A B C D",
    "u3": "A B C",
    "u4": "A B",
    "ann": "A",
    "f1": "F",
    "f2": "F",
    "g": "G",
}
BRANDS = dict(zip("ABCDEFG", "xxxyyyz", strict=True))


@pytest.fixture(scope="module")
def graph(spark):
    items = {
        item: {"brand": brand, "category": brand, "in_stock": item != "C"} for item, brand in BRANDS.items()
    }
    return graph_of(spark, [*purchases(**HISTORIES), event("ann", "D", "view")], catalog(**items))


@pytest.mark.parametrize(
    ("values", "for_ann", "also_bought"),
    [
        ({}, "B D E", "B D E"),
        ({"rules__deny": ["B", "F"]}, "D E G", "D E"),
        ({"rules__deny": ["brand=Y"]}, "B G", "B"),
        ({"rules__allow": ["E", "brand=z"]}, "E G", "E"),
        ({"rules__boost": {"E": 10}}, "E B D", "E B D"),
        ({"rules__max_per": {"brand": 1}}, "B D G", "B D"),
        ({"recommend__exclude": "seen"}, "B E F", "B D E"),
        ({"rules__repeat": ["A"], "rules__deny": ["E"]}, "B D A", "B D"),
    ],
)
def test_rules_apply_before_the_cut_and_to_fallback_rows(graph, values, for_ann, also_bought):
    chosen = settings(model__name="item", recommend__k=3, similarity__min_cooccurrences=1, **values)
    assert ids(lists_of(graph, chosen)["ann"]) == for_ann
    assert ids(relations_of(graph, chosen)["also_bought", "A"], "similar_item_id") == also_bought


def test_hybrid_keeps_to_the_rules(graph):
    lists = lists_of(graph, settings(recommend__k=3, rules__max_per={"brand": 1}, rules__deny=["B"]))
    for each in lists.values():
        assert not {"B", "C"} & set(ids(each).split())
        assert max(Counter(BRANDS[row["item_id"]] for row in each).values()) == 1
    assert {sum(dict(row["shares"]).values()) for row in (each[0] for each in lists.values())} <= {0, 100}


def test_related_is_full_and_rests_on_no_single_buyer(graph):
    related = relations_of(graph, settings(recommend__k=4))["related", "A"]
    assert [(row["similar_item_id"], row["source"]) for row in related] == [
        ("B", "also_bought"),
        ("D", "also_bought"),
        ("F", "popular"),
        ("E", "popular"),
    ]


def test_popular_and_blocked_items_are_tables(graph):
    made = item_rows.catalog_tables(
        graph, make_rules(graph, settings(rules__deny=["G", "typo"])), settings(), "run"
    )
    assert ids(made["popular_items"].to_pylist()) == "A B D F E"
    assert [
        (row["category"], row["rank"], row["item_id"]) for row in made["popular_by_category"].to_pylist()
    ][1:3] == [("x", 2, "B"), ("y", 1, "D")]
    assert {row["item_id"]: row["reason"] for row in made["blocked_items"].to_pylist()} == {
        "C": "out of stock",
        "G": "denied",
    }


def test_a_rule_that_names_nothing_is_pointed_out(graph):
    assert make_rules(graph, settings(rules__deny=["typo"])).notes == (
        "rules.deny matches no item with: typo.",
    )
    with pytest.raises(CobuyError, match="its features are: brand, category"):
        make_rules(graph, settings(rules__max_per={"maker": 1}))


def test_steady_sellers_that_went_silent_are_discontinued_and_staples_repeat(spark):
    days = {
        "gone": range(0, 100, 5),
        "paused": range(0, 250, 5),
        "slow": range(0, 200, 45),
        "milk": range(0, 301, 20),
    }
    events = [event(f"u{day % 3}", item, day=day) for item, sales in days.items() for day in sales]
    graph = graph_of(spark, [*events, event("u0", "milk", day=27_000)])  # and one stray row, in 2098

    rules = make_rules(graph, settings(rules__repeat_rate=0.5))

    assert dict(zip(graph.item_keys.to_pylist(), rules.reasons.to_pylist(), strict=True)) == dict.fromkeys(
        days
    ) | {"gone": "discontinued"}
    assert graph.item_keys.filter(rules.repeatable).to_pylist() == ["gone", "milk", "paused"]
    assert not make_rules(graph, settings(rules__discontinued_days=0)).reasons.drop_null()


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(0, 4))
def test_filling_is_greedy_under_caps(seed, k, groups):
    rng = np.random.default_rng(seed)
    members, limits = random_matrix(rng, (40, groups), 0.5), rng.integers(1, 4, groups, dtype=np.int32)
    ranked, excluded = (csr.typed(csr_array(random_matrix(rng, (6, 40), 0.15))) for _ in range(2))
    popular = rng.permutation(40).astype(np.int32)[:30]

    found, _ = fill(ranked, k, Caps.of(csr.typed(csr_array(members)), limits), popular, excluded)

    for own, barred, result in zip(listed(ranked), excluded.toarray(), listed(found), strict=True):
        expected = []
        for item in [*(item for item, _ in own), *popular]:
            if (
                not barred[item]
                and item not in expected
                and (members[[*expected, item]].sum(axis=0) <= limits).all()
            ):
                expected.append(item)
        assert [item for item, _ in result] == expected[:k]
