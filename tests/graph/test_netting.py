import random

import numpy as np
import pytest

from cobuy.graph import kinds
from cobuy.graph.log import middle_of_scale
from small_shops import event, graph_of, settings


def edges_of(graph):
    """{(user, item, relationship): weight}"""
    found = graph.frame.triplets.select("src.key", "dst.key", "edge.relationship", "edge.weight").collect()
    return {tuple(row[:3]): row.weight for row in found}


def baskets_of(graph):
    rows = graph.baskets.whole().toarray()
    return sorted("".join(sorted(graph.item_keys.filter(row != 0).to_pylist())) for row in rows)


def trades(user, *steps):
    """Each step is (day, quantity), with a return's below zero."""
    return [
        event(
            user, "A", "return" if size < 0 else "purchase", day, quantity=float(size), basket_id=str(place)
        )
        for place, (day, size) in enumerate(steps)
    ]


def test_a_purchase_stands_while_the_user_holds_some_of_it(spark):
    cases = {
        "partly": ("PURCHASES", (0, 5), (9, -2)),
        "fully": ("RETURNS", (0, 2), (1, 3), (9, -5)),
        "weighed": ("RETURNS", (0, 0.1), (1, 0.2), (9, -0.3)),
        "unbought": ("RETURNS", (9, -1)),
        "bought later": ("PURCHASES", (0, -1), (9, 1)),
        "bought again": ("PURCHASES", (0, 1), (1, -5), (9, 1)),
        "at once": ("RETURNS", (3, -1), (3, 1)),
        "undated return": ("RETURNS", (None, -1), (9, 1)),
        "undated purchase": ("RETURNS", (0, -1), (None, 1)),
    }
    events = [row for user, (_, *steps) in cases.items() for row in trades(user, *steps)]
    events += [
        event("unweighed", "A", kind, day) for day, kind in enumerate(["purchase", "purchase", "return"])
    ]
    graph = graph_of(spark, events)

    expected = {(user, "A", relationship) for user, (relationship, *_) in cases.items()}
    assert set(edges_of(graph)) == expected | {("unweighed", "A", "PURCHASES")}
    assert (graph.metadata.counts["fully_returned"], graph.metadata.counts["returns_without_purchase"]) == (
        5,
        1,
    )


def test_netting_equals_a_running_balance_that_never_falls_below_zero(spark):
    rng = random.Random(0)
    sizes = {f"u{user}": rng.choices([-3, -2, -1, 1, 2], k=rng.randint(1, 6)) for user in range(200)}
    expected = set()
    for user, own in sizes.items():
        balance = 0
        for size in own:
            balance = max(0, balance + size)
        expected.add((user, "A", "PURCHASES" if balance else "RETURNS"))
    events = [row for user, own in sizes.items() for row in trades(user, *enumerate(own))]
    assert set(edges_of(graph_of(spark, events))) == expected


def test_a_purchase_weighs_its_orders_and_a_view_its_events(spark):
    lines = [
        event("ann", "A", day=day, basket_id=basket) for day, basket in ((0, "x"), (0.001, "x"), (0, "y"))
    ]
    without_baskets = [event("ann", "B", day=day, quantity=size) for size, day in enumerate((1, 1, 2, 3), 1)]
    views = [event("ann", "A", "view", day) for day in (0, 1)]
    assert edges_of(graph_of(spark, [*lines, *without_baskets, *views, event("ann", "C", "shared")])) == {
        ("ann", "A", "PURCHASES"): 2,
        ("ann", "A", "VIEWS"): 2,
        ("ann", "B", "PURCHASES"): 3,
        ("ann", "C", "TOUCHES"): 1,
    }


def test_the_latest_rating_says_whether_an_item_is_liked(spark):
    rated = [("A", 0, 5), ("A", 1, 2), ("B", 0, 1), ("B", 1, 3)]
    graph = graph_of(spark, [event("ann", item, day=day, rating=rating) for item, day, rating in rated])
    assert set(edges_of(graph)) == {("ann", "A", "DISLIKES"), ("ann", "B", "PURCHASES")}


def test_what_was_rejected_or_is_a_crawlers_is_not_liked(spark):
    events = [
        event("ann", "A"),
        event("ann", "B", "view"),
        event("bob", "A", "view"),
        event("bob", "A", "return"),
    ]
    events += [event("bob", "B", "shared"), *(event("crawler", item, rating=5) for item in "ABC")]
    graph = graph_of(spark, events, chosen=settings(graph__max_items_per_user=2))
    assert graph.matrix(kinds.INTEREST).whole().toarray().tolist() == [[1, 1], [0, 0], [0, 0]]
    assert np.isnan(np.concatenate([history.rating for history in graph.history.collect()])).all()


@pytest.mark.parametrize(
    ("lowest", "highest", "middle"), [(1, 5, 3), (4, 5, 3), (0.5, 5, 2.75), (2, 9, 5.5), (0, 1, 0.5)]
)
def test_ratings_are_judged_on_their_usual_scale(lowest, highest, middle):
    assert middle_of_scale(None, lowest, highest) == middle


def test_guests_keep_their_own_baskets_and_make_no_edges(spark):
    rows = [event(None, "A", basket_id="1"), event(None, "B", basket_id="1"), event(None, "C", basket_id="2")]
    rows += [event("ann", "D", basket_id="1"), event("ann", "E", basket_id="1"), event("ann", "E", "return")]
    rows += [event("ann", item, day=day) for item, day in (("F", 1), ("G", 1), ("H", 2), ("I", None))]
    graph = graph_of(spark, rows)
    assert baskets_of(graph) == ["AB", "C", "D", "FG", "H"]  # without an order, one time is one basket
    assert {item for _, item, _ in edges_of(graph)} == set("DEFGHI")


def test_a_canceled_order_leaves_no_time_on_a_purchase_that_stands(spark):
    def times(events):
        edges = graph_of(spark, events).frame.edges
        return edges.select("weight", "first_at", "last_at", "between").collect()

    def orders(days, kind="purchase"):
        return [event("ann", "A", kind, day, basket_id=str(day)) for day in days]

    kept, canceled = orders([2, 4, 8]), (0, 6, 9)
    assert times(kept + orders(canceled) + orders(canceled, "return")) == times(kept)


def test_a_refund_that_names_only_its_order_returns_all_of_it(spark):
    def order(user, items, basket, day=1, kind="purchase"):
        return [event(user, item, kind, day, basket_id=basket, quantity=2.0) for item in items]

    def refund(user, basket):
        return [event(user, None, "return", 9, basket_id=basket)]

    rows = order("named", "AB", "a") + refund("named", "a")
    rows += order("unnamed", "AB", "b") + refund(None, "b") + refund("clerk", "b")
    rows += order("kept", "A", "c") + order("kept", "AC", "d", 2) + refund(None, "d")
    rows += order("twice", "A", "e") + order("twice", "A", "f", 2) + order("twice", "A", "f", 3, "return")
    rows += refund("twice", "f")
    rows += (
        order("reloaded", "A", "g")
        + order("reloaded", "A", "g", 1.01)
        + order("reloaded", "A", "g", 5, "return")
    )
    rows += order("first", "D", "1") + order("second", "E", "1") + refund("first", "1") + refund(None, "lost")
    rows += (
        order(None, "XY", "h")
        + refund(None, "h")
        + order(None, "YZ", "i")
        + order(None, "Y", "i", 1, "return")
    )
    graph = graph_of(spark, rows)

    edges = edges_of(graph)
    assert {(user, item): weight for (user, item, kind), weight in edges.items() if kind == "PURCHASES"} == {
        ("kept", "A"): 1,
        ("twice", "A"): 1,
        ("second", "E"): 1,
    }
    returned = {f"{user} {item}" for user, item, kind in edges if kind == "RETURNS"}
    assert returned == {"named A", "named B", "unnamed A", "unnamed B", "kept C", "reloaded A", "first D"}
    assert baskets_of(graph) == ["A", "A", "E", "Z"]
