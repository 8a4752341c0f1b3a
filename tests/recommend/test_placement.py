"""Choosing lists from scores. No Spark here."""

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.graph import kinds
from cobuy.graph.history import History
from cobuy.recommend.fill import FILLED, Caps
from cobuy.recommend.placement import Placement, Reserve
from cobuy.recommend.rules import Rules
from cobuy.recommend.steady import steadied
from cobuy.recommend.variety import Variety

USERS, ITEMS = 20, 30
ONES, NONE = np.ones(ITEMS, np.float32), np.zeros(ITEMS, bool)
RULES = Rules(
    reasons=pa.nulls(ITEMS),
    multipliers=ONES,
    popularity=ONES,
    popular=np.arange(ITEMS, dtype=np.int32),
    caps=Caps.none(ITEMS),
    variety=Variety(None, 0),
    excluded_kinds=kinds.PURCHASE,
    repeatable=NONE,
    dormant=NONE,
    has_allow_list=False,
    notes=(),
)
# Everyone has bought the last item.
BOUGHT = {"row": range(USERS), "item": [ITEMS - 1] * USERS, "kind": [1] * USERS, "liked": [True] * USERS}
HISTORY = History.of(pa.table(BOUGHT | {"weight": [1.0] * USERS}), np.arange(USERS), ITEMS)


def chosen(placement, scores):
    ranked, origins = placement.choose(csr.typed(csr_array(scores)), HISTORY)
    return ranked.indices.reshape(USERS, -1), origins.reshape(USERS, -1)


def skewed(seed):
    return (np.random.default_rng(seed).random((USERS, ITEMS)) * np.arange(1, ITEMS + 1) ** 2).astype(
        np.float32
    )


@given(st.integers(0, 99))
def test_reserved_places_go_to_the_best_selected_items_in_order_of_score(seed):
    scores, selected = skewed(seed), np.arange(ITEMS) % 5 == 0
    lists, _ = chosen(Placement(5, RULES, (Reserve(selected, 2),)), scores)

    for listed, row in zip(lists.tolist(), scores, strict=True):
        order = np.argsort(-row[:-1]).tolist()
        held = [item for item in order if selected[item]][:2]
        expected = {*held, *[item for item in order if item not in held][:3]}
        assert listed == [item for item in order if item in expected]


def test_a_reserved_item_without_a_score_comes_last():
    scores = skewed(0) * (np.arange(ITEMS) != 7)
    lists, origins = chosen(Placement(3, RULES, (Reserve(np.arange(ITEMS) == 7, 1),)), scores)
    assert set(lists[:, 2]) == {7}
    assert (origins == FILLED).tolist() == [[False, False, True]] * USERS


@given(st.integers(0, 99))
def test_a_scarce_item_goes_to_those_who_want_it_most_and_lists_stay_full(seed):
    scores = skewed(seed)
    scores[:, 3] += 1000
    lists, _ = chosen(Placement(4, RULES, max_share=0.25), scores)

    assert lists.shape == (USERS, 4)
    assert np.bincount(lists.ravel()).max() == 5
    assert set(np.flatnonzero(lists[:, 0] == 3)) == set(np.argsort(-scores[:, 3])[:5])


def test_a_served_score_stays_until_todays_is_clearly_another():
    today = csr.typed(csr_array([[0.11, 0.2, 0.105, 0.01], [0.11, 0.2, 0.105, 0.01]]))
    served = csr.typed(csr_array([[0.12, 0.1, 0, 0], [0, 0, 0, 0]]))
    idle, active = steadied(today, served, tolerance=0.25).toarray()

    np.testing.assert_allclose(idle, [0.12, 0.16, 0.1, 0.01], rtol=1e-6)
    np.testing.assert_array_equal(active, today.toarray()[1])


def test_lists_that_overlap_merge_without_repeats():
    first, second = csr.make([0, 2], [3, 1], [0.5, -0.1], 4), csr.make([0, 2], [1, 0], [-0.1, -0.2], 4)
    np.testing.assert_allclose(csr.merged([first, second]).toarray(), [[-0.2, -0.1, 0, 0.5]])
