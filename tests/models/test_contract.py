"""What every model promises. A new model is picked up from the registry."""

import random
from itertools import pairwise
from operator import attrgetter

import pytest

from cobuy.engine.blocks import Engine
from cobuy.errors import CobuyError
from cobuy.models import MODELS, model_of
from small_shops import catalog, event, graph_of, ids, lists_of, settings, two_tastes

EVENTS = [
    *two_tastes(),
    event("cold", "i0", "shared", 1),
    event("sorry", "i0", day=1),
    event("sorry", "i0", "return", 2),
]
ITEMS = catalog(**{f"i{n}": {"title": f"thing {n % 7}", "side": str(n % 2)} for n in range(62)})
K = 10


class ThreeCores(Engine):
    cores = 3


def chosen(name):
    if name in ("gcn", "lightgcn"):
        pytest.importorskip("torch_geometric")
    return settings(model__name=name, recommend__k=K, gnn__max_steps=30)


@pytest.fixture(scope="module")
def graph(spark):
    return graph_of(spark, EVENTS, ITEMS)


@pytest.fixture(scope="module")
def rearranged(spark):
    """The same events in another order, other partitions and other blocks."""
    shuffled = random.Random(0).sample(EVENTS, len(EVENTS))
    return graph_of(spark, shuffled, ITEMS, partitions=3, engine=ThreeCores(spark, 2**30))


@pytest.fixture(scope="module", params=MODELS)
def made(request, graph):
    return request.param, lists_of(graph, chosen(request.param))


def test_every_user_gets_a_full_list_without_repeats(made):
    _, lists = made
    assert set(lists) == {row["user_id"] for row in EVENTS}
    for listed in lists.values():
        assert [row["rank"] for row in listed] == list(range(1, K + 1))
        assert len(set(ids(listed).split())) == K


def test_nothing_bought_or_returned_is_listed(made):
    bought = {(row["user_id"], row["item_id"]) for row in EVENTS if row["event"] == "purchase"}
    assert not bought & {(user, row["item_id"]) for user, listed in made[1].items() for row in listed}


def test_scores_fall_and_fallback_rows_come_last(made):
    for listed in made[1].values():
        for above, below in pairwise(listed):
            assert above["source"] != "popular" or below["source"] == "popular"
            assert above["score"] >= below["score"] or above["source"] != below["source"]


def test_a_cold_user_gets_the_popular_items(made, graph):
    cold = made[1]["cold"]
    assert ids(cold).split() == graph.item_keys[:K].to_pylist()
    assert {row["source"] for row in cold} == {"popular"}


def test_a_reason_is_an_item_of_the_users_own(made):
    own = {(row["user_id"], row["item_id"]) for row in EVENTS}
    reasons = {
        (user, row["because_item_id"])
        for user, listed in made[1].items()
        for row in listed
        if row["because_item_id"]
    }
    assert reasons <= own
    assert bool(reasons) == (made[0] in ("hybrid", "item", "content", "p3alpha", "rp3beta"))


def test_lists_follow_the_users_taste(made):
    name, lists = made
    matches = [
        int(user[1:]) % 2 == int(listed[0]["item_id"][1:]) % 2
        for user, listed in lists.items()
        if user[0] == "u"
    ]
    assert (sum(matches) / len(matches) > 0.8) == (name != "popular")


def test_row_order_and_partitions_change_nothing(made, rearranged):
    name, lists = made
    assert lists_of(rearranged, chosen(name)) == lists


@pytest.mark.parametrize("name", MODELS)
def test_a_search_space_holds_only_valid_settings(name):
    for key, values in MODELS[name].search_space.items():
        assert [attrgetter(key)(settings().changed({key: value})) for value in values] == values


def test_an_unknown_model_gets_the_known_ones():
    with pytest.raises(CobuyError, match=r"cannot be 'als'\. The models are popular, content, item"):
        model_of(settings(model__name="als"))
