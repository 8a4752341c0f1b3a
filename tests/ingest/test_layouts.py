"""Each known export, in the shape that its vendor describes, and a user's own layout."""

import json
from datetime import date, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cobuy.errors import CobuyError

LINE = "user_id item_id event basket_id quantity"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_segment_has_items_in_two_places_and_links_ids(read_log):
    def call(kind, minute, **fields):
        return {
            "type": kind,
            "messageId": f"m{minute}",
            "timestamp": f"2024-05-01T10:0{minute}:00Z",
            **fields,
        }

    products = [{"product_id": "A", "quantity": 2, "price": 4.5}, {"sku": "B", "name": "Bowl"}]
    order = call(
        "track", 3, event="Order Completed", userId="u1", properties={"order_id": 9, "products": products}
    )
    text = lines(
        call("page", 0, anonymousId="x", context={"page": {"title": "Home"}}),
        call("track", 1, event="Product Viewed", anonymousId="x", properties={"product_id": "A"}),
        call("identify", 2, userId="u1", anonymousId="x", traits={"email": "Uma@Example.com"}),
        order,
        order,
        call("track", 4, event="Order Refunded", userId="u1", properties={"order_id": 9, "total": 9}),
    )
    log = read_log(text, name="calls.jsonl")
    assert log.rows(f"{LINE} email anonymous_id") == [
        ("u1", "A", "purchase", "9", 2, None, None),
        ("u1", "B", "purchase", "9", None, None, None),
        ("u1", None, "identify", None, None, "uma@example.com", "x"),
        ("u1", None, "return", "9", None, None, None),
        ("x", "A", "view", None, None, None, "x"),
    ]
    assert log.report.rejected == {"not about an item": 1}
    assert log.catalog.select(["title", "numbers"]).to_pylist() == [
        {"title": None, "numbers": [("price", 4.5)]},
        {"title": "Bowl", "numbers": []},
    ]


@pytest.mark.parametrize("format", ["json", "parquet"])
def test_snowplow(read_log, save, tmp_path, format):
    context = "contexts_com_snowplowanalytics_snowplow_ecommerce_{}_1".format
    action = "unstruct_event_com_snowplowanalytics_snowplow_ecommerce_snowplow_ecommerce_action_1"
    base = {
        "domain_userid": "d1",
        "user_id": "u1",
        "derived_tstamp": "2024-05-01 10:00:00",
        "page_title": "Shop",
    }
    records = [
        base | {"event_name": "transaction", "tr_orderid": "old"},
        base | {"event_name": "transaction_item", "ti_orderid": "old", "ti_sku": "C", "ti_quantity": 3},
        base | {action: {"type": "product_view"}, context("product"): [{"id": "A"}], "user_id": None},
        base
        | {
            action: {"type": "transaction"},
            context("product"): [{"id": "A", "quantity": 1}, {"id": "B", "quantity": 2}],
            context("transaction"): [{"transaction_id": "new"}],
        },
    ]
    save(lines(*records), "events.json")
    pq.write_table(pa.Table.from_struct_array(pa.array(records)), tmp_path / "events.parquet")
    log = read_log(tmp_path / f"events.{format}")
    assert log.rows(LINE) == [
        ("d1", "A", "view", None, None),
        ("u1", "A", "purchase", "new", 1),
        ("u1", "B", "purchase", "new", 2),
        ("u1", "C", "purchase", "old", 3),
    ]
    assert not log.report.faulty and not log.items


def test_google_retail(read_log):
    base = {"visitorId": "v1", "sessionId": "s", "eventTime": "2024-05-01T10:00:00Z"}
    details = {"productDetails": [{"product": {"id": "A"}, "quantity": 2}]}
    paid = {"purchaseTransaction": {"id": "T", "revenue": 3}, "userInfo": {"userId": "u1"}}
    text = lines(
        base | {"eventType": "home-page-view"},
        base | {"eventType": "detail-page-view"} | details,
        base | {"eventType": "purchase-complete"} | details | paid,
    )
    assert read_log(text, name="events.json").rows(f"{LINE} anonymous_id") == [
        ("u1", "A", "purchase", "T", 2, "v1"),
        ("v1", "A", "view", None, 2, "v1"),
    ]


def test_otto(read_log):
    events = [
        {"aid": aid, "ts": 1661200010000, "type": kind}
        for aid, kind in enumerate(["clicks", "carts", "orders"])
    ]
    log = read_log(lines({"session": 0, "events": events}), name="train.jsonl")
    assert log.rows("user_id item_id event") == [
        ("0", "0", "view"),
        ("0", "1", "cart"),
        ("0", "2", "purchase"),
    ]
    assert set(log.times()) == {"2022-08-22 20:26:50"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE,EVENT_VALUE\n1,A,1700000000,Watch,0.5\n",
            [("1", "A", "view", None, None)],
        ),
        (
            "item_id,order_id,parent_item_id,product_id,sku,qty_ordered,qty_refunded,customer_email\n"
            "1,7,NULL,40,CAP-S,2,1,a@b.c\n2,7,1,41,CAP-S,2,1,a@b.c\n",
            [("a@b.c", "CAP-S", "purchase", "7", 2), ("a@b.c", "CAP-S", "return", "7", -1)],
        ),
        (
            "order_id,status,customer_id,billing_email,item_product_id,item_sku,item_quantity\n"
            "1,wc-completed,0,g@b.c,55,,1\n2,wc-failed,4,d@b.c,56,B,1\n",
            [("g@b.c", "55", "purchase", "1", 1)],
        ),
        (
            "Order Number,Order Status,Email (Billing),SKU,Item #,Item Name,Quantity (- Refund)\n"
            "1,Completed,a@b.c,A,1,Axe,2\n",
            [("a@b.c", "A", "purchase", "1", 2)],
        ),
        (
            "amazon-order-id\torder-status\tsku\tasin\tquantity\tship-city\n"
            "1\tShipped\tA\tB01\t1\tBonn\n2\tCancelled\tB\tB02\t0\tUlm\n",
            [(None, "A", "purchase", "1", 1)],
        ),
        (
            "Name,Email,Lineitem quantity,Lineitem name,Lineitem sku\n#1,a@b.c,1,Axe,A\n#1,,1,Tee - S,\n",
            [("a@b.c", "A", "purchase", "#1", 1), ("a@b.c", "Tee - S", "purchase", "#1", 1)],
        ),
    ],
    ids=["personalize", "magento", "woocommerce", "woocommerce, in words", "amazon", "shopify"],
)
def test_flat_exports(read_log, text, expected):
    assert read_log(text).rows(LINE) == expected


def test_a_users_own_layout(read_log, save):
    layout = (
        'missing = ["?"]\nevents = { K = "purchase" }\nstatuses = { "7" = "failed" }\n[columns]\n'
        'user = "kunde"\nitem = ["ware", "text"]\nevent = "art"\nstatus = "code"\n'
    )
    text = "kunde,ware,text,art,code\nann,A,Axt,K,1\nann,?,Beil,K,1\nann,C,Car,K,7\n"
    assert read_log(text, f"input.layout={save(layout, 'own.toml')}").rows() == [
        ("ann", "A"),
        ("ann", "Beil"),
    ]
    faults = {
        '"kunde"': ('"kunda"', "no column kunda"),
        "user =": ("usr =", "usr is none of"),
        "missing": ("mis", "mis"),
    }
    for right, (wrong, message) in faults.items():
        with pytest.raises(CobuyError, match=message):
            read_log(text, f"input.layout={save(layout.replace(right, wrong), 'own.toml')}")
    with pytest.raises(CobuyError, match=r"Cannot read the layout shoppify.*shopify-orders"):
        read_log(text, "input.layout=shoppify")


def test_a_setting_takes_several_sources(read_log):
    assert read_log("user,a,b\nann,A,x\nann,,B\n", 'columns.item=["a", "b"]').rows() == [
        ("ann", "A"),
        ("ann", "B"),
    ]


def test_one_basket_to_a_row(read_log):
    text = 'milk,"salt, fine"\nmilk\nmilk,eggs,,\n'
    with pytest.raises(CobuyError, match=r"--set input\.basket_per_row=true"):
        read_log(text)
    events = read_log(text, "input.basket_per_row=true").events
    baskets = events.group_by("basket_id").aggregate([("item_id", "list")])["item_id_list"].to_pylist()
    assert sorted(map(sorted, baskets)) == [["eggs", "milk"], ["milk"], ["milk", "salt, fine"]]


def test_a_workbooks_sheets(read_log, read_items, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes for the reader"])
    sheets = {
        "May": [
            ["Sales"],
            [],
            ["Customer ID", "SKU", "Date", "Qty"],
            [17850, "007", datetime(2024, 5, 1, 9), 1.234],
        ],
        "June": [["SKU", "Customer ID", "Date"], [8, 17851, date(2024, 6, 1)]],
        "Products": [["SKU", "Name", "In stock"], ["007", "Mug", False]],
        "Empty": [],
    }
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := tmp_path / "shop.xlsx")
    log = read_log(file)
    assert log.rows("user_id item_id quantity") == [("17850", "007", 1.234), ("17851", "8", None)]
    assert log.times() == ["2024-05-01 09:00:00", "2024-06-01 00:00:00"]
    assert read_log(file, "input.sheet=June").rows() == [("17851", "8")]
    assert read_items(file) == {"007": ("Mug", False, {})}


def test_orders_and_their_lines_are_joined(run, save, stored, tmp_path):
    save("order_id,product_id,price\n1,A,2\n1,A,2\n2,B,3\n3,C,1\n9,D,1\n1\n", "shop/lines.csv")
    orders = "id,customer_id,created_at,status\n1,ann,2024-05-01,paid\n2,bob,2024-05-02,failed\n3,cy,2024-05-03,paid\n"
    save(orders, "shop/orders.csv")
    run(tmp_path / "shop")
    assert (stored("user_id"), stored()) == (["ann", "ann", "cy"], ["A", "A", "C"])
    assert stored("reason", "rejects") == ["failed order", "malformed row", "no such order"]
    assert run(tmp_path / "shop").counts["rows_read"] == 0

    save(orders + "3,cy,2024-05-03,refunded\n", "shop/orders.csv")
    run(tmp_path / "shop")
    assert stored("event") == ["purchase"] * 3 + ["return"]

    save((orders * 20_000).encode() + b"4,\xff,2024-05-04,paid\n", "shop/orders.csv")
    with pytest.raises(CobuyError, match=r"orders\.csv holds bytes that are not valid UTF-8"):
        run(tmp_path / "shop")


def test_olists_customers_are_two_joins_away(run, save, stored, tmp_path):
    files = {
        "items": "order_id,order_item_id,product_id,shipping_limit_date,freight_value\no1,1,A,2018-02-01,1\n"
        "o2,1,B,2018-02-01,1\n",
        "orders": "order_id,customer_id,order_status,order_purchase_timestamp\n"
        "o1,c1,delivered,2018-01-01\no2,c2,shipped,2018-01-02\n",
        "customers": "customer_id,customer_unique_id\nc1,ann\nc2,ann\n",
        "payments": "order_id,payment_type\no1,boleto\n",
    }
    for name, text in files.items():
        save(text, f"olist/{name}.csv")
    run(tmp_path / "olist")
    assert (stored("user_id"), [time.day for time in stored("timestamp")]) == (["ann", "ann"], [1, 2])
