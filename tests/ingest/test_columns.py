"""Where names leave a choice, the rows settle it, or the run stops and offers every candidate."""

import pytest

from cobuy.errors import CobuyError

# Each order's number, buyer, day and items.
ORDERS = [(1, "ann", 13, "AB"), (2, "bob", 14, "AB"), (3, "ann", 15, "C"), (4, "bob", 16, "AC")]
USERS_AND_ITEMS = sorted((user, item) for _, user, _, items in ORDERS for item in items)


def shop(**columns):
    """Each column is a template over a line's facts."""
    facts = [
        {"order": order, "user": user, "day": day, "item": item, "place": place}
        for order, user, day, items in ORDERS
        for place, item in enumerate(items, 1)
    ]
    rows = (
        [cell.format(line=line, **fact) for cell in columns.values()] for line, fact in enumerate(facts, 50)
    )
    return "".join(",".join(row) + "\n" for row in (columns, *rows))


@pytest.mark.parametrize(
    "columns",
    [
        {"user": "{user}", "item_id": "{line}", "product_id": "{item}"},
        {"user": "{user}", "item_id": "{line}", "sku": "{item}"},
        {"user": "{user}", "item": "{place}", "sku": "{item}"},
        {"user": "{user}", "item_id": "", "product_id": "{item}"},
        {"user_id": "{user}", "customer_id": "c{order}", "sku": "{item}"},
        {"email": "{user}", "customer_id": "c{order}", "sku": "{item}"},
        {"user": "{user}", "item_id": "", "sku": "{item}", "transaction_id": "pay{order}"},
        {"user": "{user}", "sku": "{item}", "transaction_id": "{line}"},
        {"user": "{user}", "sku": "{item}", "email": "yes"},
    ],
    ids=str,
)
def test_what_is_new_on_every_line_is_no_item_and_on_every_order_no_customer(read_log, columns):
    assert read_log(shop(order_id="{order}", **columns)).rows() == USERS_AND_ITEMS


def test_a_doubt_offers_every_candidate_that_is_left(read_log):
    text = shop(user="{user}", item="{line}", item_id="{item}1", product_id="{item}2", sku="{item}")
    with pytest.raises(CobuyError, match=r"with --set columns.item=item_id or .*=product_id or .*=sku\.$"):
        read_log(text)


@pytest.mark.parametrize("name", ["transaction_timestamp", "placed_at", "Bestelldatum", "when"])
def test_a_time_is_found_under_any_name(read_log, name):
    others = {"ship_date": "2024-06-{day}", "birth_date": "1990-01-01"}
    log = read_log(shop(user="{user}", item="{item}", **others, **{name: "2024-05-{day} 10:00"}))
    assert {time[:7] for time in log.times()} == {"2024-05"}


@pytest.mark.parametrize(
    "columns",
    [{"shipped": "2024-05-{day}"}, {"a": "2024-05-{day}", "b": "2024-06-{day}"}, {"x": "17000000{day}"}],
)
def test_a_possible_time_is_never_passed_over(read_log, columns):
    text = shop(user="{user}", item="{item}", **columns)
    with pytest.raises(
        CobuyError, match=".*".join(f"columns.timestamp={name}" for name in (*columns, "none"))
    ):
        read_log(text)
    assert set(read_log(text, "columns.timestamp=none").times()) == {None}


@pytest.mark.parametrize("name", ["receipt_no", "Order Ref", "beleg"])
def test_an_order_is_found_under_any_name(read_log, name):
    text = shop(user="{user}", item="{item}", date="2024-05-{day}", sum="{order}.50", **{name: "R{order}"})
    assert set(read_log(text).rows("basket_id")) == {("R1",), ("R2",), ("R3",), ("R4",)}


def test_a_date_gets_its_time_of_day(read_log):
    assert read_log("user,item,sale_date,sale_time\nann,A,2024-05-01,9:30\n").times() == [
        "2024-05-01 09:30:00"
    ]


def test_a_number_for_each_line_is_no_order(read_log):
    text = shop(user="{user}", item="{item}", date="2024-05-{day}", sale_id="{line}")
    assert set(read_log(text).rows("basket_id")) == {(None,)}


def test_a_field_may_lie_at_two_depths(read_log):
    text = '{"user": 1, "sku": "A"}\n{"user": 1, "lines": [{"sku": "B"}, {"sku": "C"}]}\n'
    assert read_log(text, name="log.json").rows("item_id") == [("A",), ("B",), ("C",)]


def test_orders_without_buyers_are_guests_unless_a_column_could_name_them(read_log):
    columns = {"order_id": "{order}", "sku": "{item}", "total": "{order}0"}
    assert set(read_log(shop(**columns)).rows("user_id")) == {(None,)}
    with pytest.raises(CobuyError, match=r"columns\.user=kunde or --set columns\.user=none"):
        read_log(shop(**columns, kunde="k{order}"))


def test_an_orders_later_lines_take_the_fields_of_its_first(read_log):
    log = read_log("order,user,status,item\n1,ann,failed,A\n1,,,B\n2,bob,paid,A\n2,,,C\n")
    assert log.rows() == [("bob", "A"), ("bob", "C")]


def test_a_run_stops_if_it_would_lose_a_whole_event_type(read_log):
    text = "user,item,event\n" + "ann,A,view\n" * 50 + "ann,,purchase\n"
    with pytest.raises(CobuyError, match=r"every purchase.*no item: 1"):
        read_log(text)
    assert read_log(text, "input.max_reject_share=1").rows("event") == [("view",)]


@pytest.mark.parametrize(
    ("catalog", "ids"),
    [
        ("id,sku\n1,A\n2,B\n", ["A", "B"]),
        ("product_id,sku\n1,A\n2,B\n", ["A", "B"]),
        ("id,code,name\n1,A,Axe\n2,C,Cup\n", ["A", "C"]),
        ("id,code\nX,A\nY,Z\n", ["X", "Y"]),
    ],
)
def test_the_catalogs_id_is_the_one_that_the_log_matches(read_items, catalog, ids):
    assert list(read_items(catalog, log=shop(user="{user}", item="{item}"))) == ids
