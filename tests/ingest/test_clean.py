import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cobuy.errors import CobuyError

ALL = "user_id item_id event basket_id quantity"


def test_online_retail(read_log):
    log = read_log(
        "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country\n"
        "1,10A,RED MUG,6,2010-12-01 08:26:00,2.55,17850,France\n"
        "1,10A,RED MUG,6,2010-12-01 08:26:00,2.55,17850,France\n"
        "2,10A,RED MUG,6,2010-12-01 08:26:00,2.55,17850,France\n"
        "C3,10A,RED MUG,-2,2010-12-02 09:00:00,2.55,17850,France\n"
        "4,10A,damaged,1,2010-12-03 09:00:00,0,,France\n",
        preset="online-retail.toml",
    )
    assert log.rows(ALL) == [
        ("17850", "10A", "purchase", "1", 6),
        ("17850", "10A", "purchase", "1", 6),
        ("17850", "10A", "purchase", "2", 6),
        ("17850", "10A", "return", "C3", -2),
        (None, "10A", "purchase", "4", 1),
    ]
    assert log.items == {"10A": ("RED MUG", None, {})}


def test_rees46(read_log):
    log = read_log(
        "event_time,event_type,product_id,category_id,category_code,brand,price,user_id,user_session\n"
        "2019-10-01 00:00:00 UTC,cart,44,21,home.lamp,old,35.79,541,s1\n"
        "2019-10-01 00:00:05 UTC,remove_from_cart,44,21,,new,35.79,541,s1\n"
    )
    assert log.rows("user_id item_id event") == [("541", "44", "cart"), ("541", "44", "remove_from_cart")]
    assert log.times() == ["2019-10-01 00:00:00", "2019-10-01 00:00:05"]
    assert log.items["44"][2] == {"brand": ["new"], "category_code": ["home.lamp"], "category_id": ["21"]}


def test_h_and_m(read_log):
    log = read_log("t_dat,customer_id,article_id,price,sales_channel_id\n2018-09-20,00a1,0663713001,0.05,2\n")
    assert (log.rows("user_id item_id event"), log.times()) == (
        [("00a1", "0663713001", "purchase")],
        ["2018-09-20 00:00:00"],
    )


def test_taobao(read_log):
    text = "".join(f"1,{name},9,{name},1511544070\n" for name in ("buy", "cart", "fav", "pv"))
    log = read_log(text, preset="taobao.toml")
    assert log.rows("item_id event") == [
        ("buy", "purchase"),
        ("cart", "cart"),
        ("fav", "cart"),
        ("pv", "view"),
    ]
    assert log.times()[0] == "2017-11-24 17:21:10"


@pytest.mark.parametrize("format", ["json", "parquet"])
def test_ga4(read_log, save, tmp_path, format):
    def event(name, order, *items):
        return {
            "event_date": "20210131",
            "event_timestamp": 1612069510766593,
            "event_name": name,
            "event_params": [{"key": "page_title", "value": {"string_value": "Home"}}],
            "user_id": None,
            "user_pseudo_id": "1026454.42",
            "device": {"category": "mobile"},
            "ecommerce": {"transaction_id": order},
            "items": [
                {"item_id": id, "item_name": f"The {id}", "item_brand": "Acme", "quantity": n}
                for id, n in items
            ],
        }

    records = [
        *[event("page_view", None)] * 200,
        event("view_item", "(not set)", ("A", None)),
        event("purchase", "T1", ("A", 1), ("B", 2)),
        event("refund", "T1", ("B", 1)),
    ]
    save("\n".join(map(json.dumps, records)), "ga4.json")
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "ga4.parquet")
    log = read_log(tmp_path / f"ga4.{format}")
    assert log.rows(ALL) == [
        ("1026454.42", "A", "purchase", "T1", 1),
        ("1026454.42", "A", "view", None, None),
        ("1026454.42", "B", "purchase", "T1", 2),
        ("1026454.42", "B", "return", "T1", -1),
    ]
    assert log.times()[0] == "2021-01-31 05:05:10"
    assert log.report.rejected == {"not about an item": 200}
    assert log.items["B"] == ("The B", None, {"item_brand": ["Acme"]})


def test_shopify(read_log):
    log = read_log(
        "Name,Email,Financial Status,Paid at,Created at,Lineitem quantity,Lineitem name,"
        "Lineitem sku,Cancelled at,Id\n"
        "#1,a@example.com,paid,2024-05-02 10:00:00 -0400,2024-05-01 10:00:00 -0400,1,Mug,A,,91\n"
        "#1,,,,,2,Tea,B,,\n"
        "#2,,refunded,,2024-05-03 10:00:00 -0400,1,Mug,A,,92\n"
    )
    assert log.rows(ALL) == [
        ("a@example.com", "A", "purchase", "#1", 1),
        ("a@example.com", "B", "purchase", "#1", 2),
        (None, "A", "purchase", "#2", 1),
        (None, "A", "return", "#2", -1),
    ]
    assert log.times()[:2] == ["2024-05-01 14:00:00"] * 2


def test_every_bad_row_has_a_reason(read_log):
    bad = {
        "no user": ",A,buy,1,1,",
        "no item": "ann,,buy,1,1,",
        "no event type": "ann,A,,1,1,",
        "bad time": 'ann,A,buy,"soon, ""really""",1,',
        "bad quantity": "ann,A,buy,1,two,",
        "bad rating": "ann,A,buy,1,1,good",
        "id too long": "a" * 1025 + ",A,buy,1,1,",
        "malformed row": "ann,A",
    }
    log = read_log(
        "user,item,event,time,quantity,rating\n" + "bob,B,buy,1,1,\n" * 9 + "\n".join(bad.values())
    )
    assert dict(log.rejects) == bad
    assert (log.report.read, len(log.events)) == (17, 1)


def test_too_many_bad_rows_stop_the_run(read_log):
    text = "user,item\n" + "ann,A\n" * 160 + "ann,\n" * 40
    with pytest.raises(CobuyError, match=r"40 of the 200 rows.*no item: 40.*max_reject_share"):
        read_log(text)
    assert len(read_log(text, "input.max_reject_share=0.2").rejects) == 40


def test_settings_name_columns_events_and_guests(read_log):
    log = read_log(
        "kunde,ware,art,bon,qty\n0,A,KAUF,1,x\nann,A,Merken,,x\n",
        *("columns.user=Kunde", "columns.item=ware", "columns.event=art", "columns.basket=bon"),
        *("columns.quantity=none", "input.events.kauf=purchase", "input.guest_ids=0"),
    )
    assert log.rows(ALL) == [("ann", "A", "merken", None, None), (None, "A", "purchase", "1", None)]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("4,5", 4.5),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1 200", 1200),
        ("(2)", -2),
        ("2-", -2),
        ("N/A", None),
    ],
)
def test_numbers_as_spreadsheets_write_them(read_log, text, number):
    assert read_log(f"user;item;quantity\nann;A;{text}\n").rows("quantity") == [(number,)]


@pytest.mark.parametrize(("number", "readings"), [("1,234", [1234, 1.234]), ("1.234", [1.234, 1234])])
def test_a_mark_that_may_be_for_decimals_or_thousands_needs_a_setting(read_log, number, readings):
    text = f"user;item;quantity\nann;A;{number}\n"
    with pytest.raises(CobuyError, match=r"1.234.*input\.decimal"):
        read_log(text)
    assert [read_log(text, f"input.decimal={mark}").rows("quantity")[0][0] for mark in ".,"] == readings


def test_a_point_among_commas_marks_decimals(read_log):
    assert read_log("user,item,quantity\nann,A,1.234\n").rows("quantity") == [(1.234,)]


def test_a_column_named_type_is_not_taken_for_events_unless_it_names_some(read_log):
    assert read_log("user,item,type\nann,A,click\n").rows("event") == [("view",)]
    with pytest.raises(CobuyError, match=r"columns\.event=none"):
        read_log("user,item,type\nann,A,shoes\n")
