import numpy as np
import pyarrow as pa
import pytest

from cobuy import tables
from cobuy.graph import kinds
from cobuy.graph.events import Events, encode, times_of
from cobuy.graph.log import middle_of_scale
from cobuy.graph.netting import baskets, net
from cobuy.graph.timeline import plausible_days
from small_shops import event


def block(*events):
    table = pa.Table.from_pylist(list(events), tables.EVENTS)
    items = np.array([ord(row["item_id"]) for row in events])
    return Events.of(encode(table, items, times_of(table), False))


def edges(*events, liked_from=3):
    found = net(block(*events), liked_from)
    return {
        (chr(i), kinds.RELATIONSHIPS[k]): w
        for i, k, w in zip(found.item, found.kind, found.weight, strict=True)
    }


@pytest.mark.parametrize(
    ("bought", "returned", "expected"),
    [
        ([5], [-2], "PURCHASES"),
        ([2, 3], [-5], "RETURNS"),
        ([None], [None], "RETURNS"),
        ([None, None], [None], "PURCHASES"),
        ([0.1, 0.2], [-0.3], "RETURNS"),
        ([], [-1], "RETURNS"),
    ],
)
def test_a_purchase_stands_while_the_net_is_positive(bought, returned, expected):
    rows = [event("ann", "A", "purchase", day, quantity=size) for day, size in enumerate(bought)]
    rows += [event("ann", "A", "return", 9, quantity=size) for size in returned]
    assert list(edges(*rows)) == [("A", expected)]


def test_one_users_return_leaves_anothers_purchase():
    found = net(block(event("ann", "A"), event("bob", "A", "return")), 3)
    assert list(found.kind) == [kinds.PURCHASE, kinds.RETURN]
    assert found.counts["returns_without_purchase"] == 1


def test_a_purchase_weighs_its_orders_and_a_view_its_events():
    lines = [
        event("ann", "A", day=day, basket_id=basket) for day, basket in ((0, "x"), (0.001, "x"), (0, "y"))
    ]
    without_baskets = [event("ann", "B", day=day) for day in (1, 1, 2, 3)]
    views = [event("ann", "A", "view", day) for day in (0, 1)]
    assert edges(*lines, *without_baskets, *views, event("ann", "C", "shared")) == {
        ("A", "PURCHASES"): 2,
        ("A", "VIEWS"): 2,
        ("B", "PURCHASES"): 3,
        ("C", "TOUCHES"): 1,
    }


def test_the_latest_rating_says_whether_an_item_is_liked():
    rated = [("A", 0, 5), ("A", 1, 2), ("B", 0, 1), ("B", 1, 3)]
    found = edges(*(event("ann", item, day=day, rating=rating) for item, day, rating in rated))
    assert list(found) == [("A", "DISLIKES"), ("B", "PURCHASES")]


@pytest.mark.parametrize(
    ("lowest", "highest", "middle"), [(1, 5, 3), (4, 5, 3), (0.5, 5, 2.75), (2, 9, 5.5), (0, 1, 0.5)]
)
def test_ratings_are_judged_on_their_usual_scale(lowest, highest, middle):
    assert middle_of_scale(None, lowest, highest) == middle


def test_guests_keep_their_own_baskets_and_make_no_edges():
    rows = [event(None, "A", basket_id="1"), event(None, "B", basket_id="1"), event(None, "C", basket_id="2")]
    events = block(
        *rows, event("ann", "D", basket_id="1"), event("ann", "E", basket_id="1"), event("ann", "E", "return")
    )
    found = net(events, 3)
    assert [(b, chr(i), g) for b, i, g in zip(*baskets(events, found), strict=True)] == [
        (0, "A", True),
        (0, "B", True),
        (1, "C", True),
        (2, "D", False),
    ]
    assert set(map(chr, found.item)) == {"D", "E"}


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ({0: 1, 20000: 5, 20010: 5, 47000: 1}, (20000, 20010)),
        ({20000: 3000, 20010: 3000, 20200: 2}, (20000, 20010)),
        ({20000: 3000, 20010: 3000, 20500: 200}, (20000, 20500)),  # a shop that reopened
        ({20000: 1, 20100: 1, 20200: 1}, (20000, 20200)),
        ({20000: 1}, (20000, 20000)),
    ],
)
def test_stray_days_lie_outside_the_period(days, expected):
    assert plausible_days(np.array(list(days)), np.array(list(days.values()))) == expected
