"""The blend's examples. No Spark here."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cobuy.graph import kinds
from cobuy.graph.cuts import in_period, in_sessions, per_user
from cobuy.graph.history import History
from cobuy.graph.timeline import UNKNOWN_AGE
from cobuy.models.hybrid.habits import Rhythm
from cobuy.recommend.reorders import reorder_odds, schedule

DAY, USERS, ITEMS = 86_400, 3, 4
HASHES = np.arange(USERS, dtype=np.uint32)
EVENTS = st.sets(
    st.tuples(
        st.integers(0, USERS - 1),
        st.integers(0, ITEMS - 1),
        st.sampled_from([kinds.PURCHASE, kinds.VIEW]),
        st.integers(0, 9).map(lambda days: days * DAY),
    ),
    max_size=40,
)
EDGES = pa.schema(
    {"row": pa.int32(), "item": pa.int32(), "kind": pa.int8(), "liked": pa.bool_(), "weight": pa.float32()}
    | {"first_age": pa.int32(), "last_age": pa.int32(), "ages": pa.list_(pa.int32())}
)


def history_of(events):
    """From (user, item, kind, age)."""
    edges = {}
    for *edge, age in sorted(events):
        edges.setdefault(tuple(edge), []).append(age)
    rows = [(*edge, True, len(ages), ages[-1], ages[0], ages[1:-1]) for edge, ages in edges.items()]
    table = pa.Table.from_pylist([dict(zip(EDGES.names, row, strict=True)) for row in rows], EDGES)
    return History.of(table, np.arange(USERS), ITEMS, with_timeline=True)


def contents(history):
    arrays = history.pairs.toarray(), history.kinds, history.first_age, history.last_age
    return [each.tolist() for each in (*arrays, *vars(history.events).values())]


def pairs(block):
    return set(zip(*block.nonzero(), strict=True))


@given(EVENTS)
def test_a_cut_in_time_is_the_log_that_ended_then_and_its_hits_include_repeats(events):
    cut = in_period(history_of(events), HASHES, range(DAY, 4 * DAY), kinds.PURCHASE, rate=1)

    before = {(*event, age - 4 * DAY) for *event, age in events if age >= 4 * DAY}
    bought = {
        (user, item) for user, item, kind, age in events if kind == kinds.PURCHASE and DAY <= age < 4 * DAY
    }
    assert contents(cut.train) == contents(history_of(before))
    assert pairs(cut.hits) == {pair for pair in bought if pair[0] in {event[0] for event in before}}


def test_a_session_is_asked_for_its_next_click_and_is_no_part_of_the_fit():
    clicks = [(0, item, kinds.VIEW, 10 - item) for item in range(ITEMS)]
    cut = in_sessions(history_of([*clicks, (1, 0, kinds.VIEW, 100)]), HASHES, now=100, rate=1)

    [(_, answer)] = pairs(cut.hits)
    assert pairs(cut.query.binary) == {(0, item) for item in range(answer)} != set()
    assert pairs(cut.train.binary) == {(1, 0)}


@pytest.mark.parametrize(("viewed", "stays"), [(60, False), (DAY, True)])
def test_the_latest_purchase_is_hidden_with_the_views_of_its_visit(viewed, stays):
    events = [(0, 0, kinds.PURCHASE, 5 * DAY), (0, 1, kinds.VIEW, viewed), (0, 1, kinds.PURCHASE, 0)]
    only_purchase = (1, 0, kinds.PURCHASE, 0)
    cut = per_user(
        history_of([*events, only_purchase]), HASHES, np.arange(ITEMS, dtype=np.uint32), (1, 1), fold=0
    )

    assert pairs(cut.hits) == {(0, 1)}
    assert contents(cut.train) == contents(history_of([*events[: 1 + stays], only_purchase]))


def test_without_times_one_of_an_items_orders_can_be_hidden():
    table = pa.table({"row": [0], "item": [2], "kind": [kinds.PURCHASE], "liked": [True], "weight": [3.0]})
    history = History.of(table, np.arange(USERS), ITEMS, with_timeline=True)
    cut = per_user(history, HASHES, np.arange(ITEMS, dtype=np.uint32), (1, 1), fold=0)

    assert (pairs(cut.hits), cut.train.pairs[0, 2], cut.train.last_age[0]) == ({(0, 2)}, 2, UNKNOWN_AGE)


def test_a_rhythm_counts_visits_and_is_due_one_gap_after_the_last():
    milk = [(0, 0, kinds.PURCHASE, age) for age in (2 * DAY, 2 * DAY + 60, 9 * DAY, 16 * DAY)]
    history = history_of(
        [*milk, (0, 1, kinds.PURCHASE, 9 * DAY), (0, 1, kinds.VIEW, 0), (0, 2, kinds.VIEW, 0)]
    )

    assert Rhythm(history, kinds.PURCHASE).orders.tolist() == [3, 1, 0]
    assert reorder_odds(history).data.tolist() == pytest.approx([1, 0.9 / (1 + 0.9 + 0.81)])
    found = schedule(history, reorder_odds(history), item_gaps=np.full(ITEMS, 30.0))
    assert [each.tolist() for each in found] == [[4, 1], [2, 9], [-5, -21]]
