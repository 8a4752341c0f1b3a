"""What counts as a purchase, and whose it is."""

import pyarrow as pa
import pytest

from cobuy.ingest.cleaning.people import People
from cobuy.store.erased import Erased

KEPT, UNDONE = [("purchase", 2)], [("purchase", 2), ("return", -2)]


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("status", "Completed", KEPT),
        ("financial_status", "partially_refunded", KEPT),
        ("order_status", "cancellation requested", KEPT),
        ("subscription_status", "cancelled", KEPT),
        ("refund_status", "rejected", KEPT),
        ("refund_status", "completed", UNDONE),
        ("sync_status", "failed", KEPT),
        ("Payment Status", "PAYMENT_FAILED", []),
        ("outcome", "declined", []),
        ("order_state", "Cancelled by customer", UNDONE),
        ("status", "refunded", UNDONE),
        ("cancelled_at", "2024-05-02 10:00", UNDONE),
        ("cancelled_at", "0000-00-00 00:00:00", KEPT),
        ("is_refunded", "TRUE", UNDONE),
        ("is_canceled", "0", KEPT),
        ("refunded_qty", "1", [("purchase", 2), ("return", -1)]),
    ],
)
def test_what_became_of_an_order(read_log, column, value, expected):
    log = read_log(f"user,item,quantity,{column}\nann,A,2,{value}\n")
    assert (log.rows("event quantity"), log.report.faulty) == (expected, {})


def test_a_shops_own_status_codes(read_log):
    log = read_log("user,item,status\nann,A,1\nann,B,9\n", "input.statuses.9=failed")
    assert (log.rows(), log.report.statuses) == ([("ann", "A")], {("1", None): 1, ("9", "failed"): 1})


def test_a_quantity_of_0_is_no_purchase_and_no_fault(read_log):
    log = read_log("user,item,event,qty\n" + "ann,A,buy,0\n" * 20 + "ann,B,view,0\n")
    assert (log.rows(), log.report.rejected) == ([("ann", "B")], {"quantity of 0": 20})


def test_a_refund_of_a_whole_order_is_told_from_a_line_that_lost_its_item(read_log):
    log = read_log("user,item,event,order,qty\nann,A,buy,1,1\n,,refund,1,\nann,,refund,2,1\n")
    assert log.rows("item_id event basket_id") == [("A", "purchase", "1"), (None, "return", "1")]
    assert log.report.rejected == {"no item": 1}


@pytest.mark.parametrize(
    ("sent", "counted"),
    [("AA", "AA"), ("ABA", "AAB"), ("ABAB", "AB"), ("AABAAB", "AAB"), ("AAAB", "AAAB")],
)
def test_equal_lines_each_count_unless_the_whole_order_is_repeated(read_log, sent, counted):
    rows = ["bob,X,1", *(f"ann,{item},2" for item in sent), "bob,X,3"]
    log = read_log("user,item,order\n" + "\n".join(rows))
    assert "".join(item for user, item in log.rows() if user == "ann") == counted


def test_a_lines_own_id_settles_it(read_log):
    log = read_log(
        "user,item,order,line_id\nann,A,1,1\nann,A,1,1\nbob,A,2,2\nbob,A,2,3\nbob,B,2,4\nbob,B,2,5\n"
    )
    assert log.rows() == [("ann", "A"), *[("bob", "A")] * 2, *[("bob", "B")] * 2]


def test_equal_lines_count_across_a_cut_and_a_copy_adds_none(run, save, stored):
    text = "user,item,order,note\n" + f"ann,A,1,{'n' * 1000}\n" * 5000
    run(save(text, "1.csv"), save(text, "2.csv"))
    assert sorted(stored("occurrence"), key=lambda n: n or 1) == [None, *range(2, 5001)]


def users(read_log, ids, *overrides, orders=True):
    rows = (f"{id},i{place}" + f",{place}" * orders for place, id in enumerate(ids.split()))
    log = read_log("\n".join(["user,item" + ",order" * orders, *rows]), *overrides)
    return {user for (user,) in log.rows("user_id")}


@pytest.mark.parametrize(
    "ids", ["0 0 0 0 0 0 1 2 3", "0 0 17850 17851 17855", "0 0 c1 c2", "guest 1", "NULL 1"]
)
def test_placeholders_are_guests(read_log, ids):
    assert users(read_log, ids) == {None, *ids.split()} - {ids.split()[0]}
    assert users(read_log, ids, "input.guest_ids=none") == set(ids.split())


@pytest.mark.parametrize("orders", [True, False])
@pytest.mark.parametrize("ids", ["0 0 0 0 0 0 1 1 1 2 3", "0 0 0 0 0 0", "0 0 40 700 2000"])
def test_users_who_are_numbered_from_0_stay(read_log, ids, orders):
    assert users(read_log, ids, orders=orders) == set(ids.split())


def test_a_customer_0_with_several_emails_is_several_guests(read_log):
    log = read_log("customer_id,email,item\n0,a@x.y,A\n0,B@x.y,A\n1,c@x.y,A\n")
    assert log.rows("user_id email") == [("1", "c@x.y"), ("a@x.y", "a@x.y"), ("b@x.y", "b@x.y")]


def test_a_placeholder_stays_one_on_a_quiet_day(run, save, stored):
    run(save("user,item,order\n" + "".join(f"{n // 9},A,{n}\n" for n in range(10)), "1.csv"))
    run(save("user,item,order\n0,A,20\n1,A,21\n", "2.csv"))
    assert set(stored("user_id")) == {"1", None}


def test_views_without_a_visitor_never_stop_a_run(read_log):
    log = read_log("visitor_id,item,event\nann,A,view\n" + ",A,view\n" * 200)
    assert (log.rows(), log.report.rejected) == ([("ann", "A")], {"no user": 200})


def test_an_erased_user_is_known_by_any_id_but_a_shared_device_erases_no_one_else():
    rows = [("7", None, None), ("8", "Zed@x.y", None), (None, None, "phone"), ("ann", None, "phone")]
    columns = dict(
        zip(("user", "email", "anonymous_id"), map(pa.array, zip(*rows, strict=True)), strict=True)
    )
    people = People.of(columns | {"item": pa.repeat("A", 4)}, [], is_complete=False)
    (_, _, anonymous), is_erased = people.stored(Erased().adding(["7", "zed@x.y", "phone"]))
    assert (is_erased.tolist(), anonymous[3].as_py()) == ([True, True, True, False], None)
