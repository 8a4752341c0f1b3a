import random

import numpy as np
import pytest
from scipy.sparse import vstack

from cobuy.models import model_of
from cobuy.models.hybrid.ease import sample_size
from cobuy.models.neighbors import neighbor_counts
from cobuy.recommend.placement import MAIN
from cobuy.recommend.recommender import Recommender
from small_shops import catalog, event, graph_of, ids, lists_of, purchases, settings, two_tastes


def test_equal_evidence_gives_equal_scores(spark):
    events = purchases(u1="A", u2="A X", u3="A Y", u4="A Z")
    events += [event(user, item, day=day) for day, user in enumerate("vw") for item in "BPQR"]
    lists = lists_of(graph_of(spark, [*events, event("b", "B", day=3)]), settings())

    for user, items in (("u1", "X Y Z"), ("b", "P Q R")):
        assert ids(lists[user][:3]) == items
        assert len({row["score"] for row in lists[user][:3]}) == 1


def test_what_nobody_kept_comes_after_what_sells(spark):
    baskets = {
        "ann": "TEA POT",
        "bob": "TEA POT",
        "cy": "TEA",
        "dee": "MUG SPOON",
        "eve": "MUG",
        "gus": "VASE LAMP",
    }
    events = [
        event(user, item, day=day)
        for day, (user, items) in enumerate(baskets.items())
        for item in items.split()
    ]
    events += [event("gus", item, "return", 6) for item in ("VASE", "LAMP")]
    items = catalog(**{row["item_id"]: {"title": row["item_id"], "vendor": "Acme"} for row in events})

    assert ids(lists_of(graph_of(spark, events, items), settings())["cy"][:3]) == "POT MUG SPOON"


@pytest.mark.parametrize("again", [True, False])
def test_sessions_teach_whether_the_next_click_goes_back(spark, again):
    """Each session walks up the items. In one shop it then returns to the item before its last."""
    rng, events = random.Random(0), []
    for session in range(400):
        first = rng.randrange(50)
        for click, item in enumerate([first, first + 1, first + 2, first + (1 if again else 3)]):
            events.append(event(f"s{session}", f"i{item}", "view", session / 10 + click / 5000))
    events += [event("live", f"i{item}", "view", 41 + item / 5000) for item in (20, 21, 22)]

    assert lists_of(graph_of(spark, events), settings())["live"][0]["item_id"] == ("i21" if again else "i23")


def test_dropped_signals_are_not_fitted_and_the_rest_still_find_the_taste(spark, monkeypatch):
    for name, value in (
        ("learning.PRUNED_FROM", 0),
        ("learning._ENOUGH_TO_PRUNE", 0),
        ("pruning._TOLERANCE", 1),
    ):
        monkeypatch.setattr(f"cobuy.recommend.{name}", value)
    graph = graph_of(spark, two_tastes())

    fitted = Recommender.fit(graph, model_of(settings()))

    assert not {"hop", "users", "near", "views", "after", "factors"} & {*fitted.blend.names, *fitted.matrices}
    lists = vstack([each[MAIN].ranked for each in fitted.ranker().lists({MAIN: fitted.main}).collect()])
    users = [int(key[1:]) for keys in graph.user_keys.collect() for key in keys.to_pylist()]
    firsts = [int(key[1:]) for key in graph.item_keys.take(lists.argmax(axis=1)).to_pylist()]
    assert sum(user % 2 == item % 2 for user, item in zip(users, firsts, strict=True)) > 0.8 * len(users)


def test_only_a_large_catalogs_rare_items_keep_fewer_neighbors():
    assert neighbor_counts(np.array([0, 1, 5000]), 100).tolist() == [0, 100, 100]
    counts = neighbor_counts(np.repeat([5000, 10, 1], [10_000, 500_000, 1_500_000]), 100)
    assert (counts[0], counts[10_000], counts[-1]) == (100, 55, 6)
    assert neighbor_counts(np.full(3_000_000, 20), 100)[0] == 40


def test_no_catalog_starves_the_regressions():
    assert sample_size(np.full(10_000, 5000)) == 1024
    assert sample_size(np.full(5_000_000, 5000)) == 256
