"""What is in no list by default."""

from cobuy.config.rules import RuleSettings
from cobuy.recommend.fees import as_words, is_fee
from cobuy.recommend.rules import make_rules
from described_items import described
from small_shops import event, graph_of, settings

FEES = {
    "POST": "POSTAGE",
    "DOT": "DOTCOM POSTAGE",
    "C2": "CARRIAGE",
    "M": "Manual",
    "D": "Discount",
    "B": "Adjust bad debt",
    "CRUK": "CRUK Commission",
    "AMAZONFEE": "AMAZON FEE",
    "10001": "Next Day Carriage",
    "10002": "PACKING CHARGE",
    "10003": "Shipping & Handling",
    "10004": "Standard shipping (3-5 business days)",
    "10005": "Delivery fee £4.99",
    "10006": "Route Package Protection",
    "10007": "Versandkosten",
    "10008": "Frais d'expédition",
    "SHIP-100": "Delivery",
    "SHIPPING": "Two days by van",
    "shipping-fee": None,
}
PRODUCTS = {
    "20001": "FRENCH CARRIAGE LANTERN",
    "20002": "POSTE FRANCE CUSHION",
    "20003": "Coffee",
    "20004": "Delivery",
    "20005": "The Shipping News",
    "20006": "Special Delivery",
    "20007": "Postage stamp album",
    "20008": "Fitbit Charge 5",
    "20009": "Service Manual",
    "20010": "Die kleine Fee",
    "20011": "Porto",
    "20012": "Shipping tape",
    "20013": "Standard Delivery (1998)",
    "20014": "Gift card £10",
    "POSTAGE-20015": "Penny Black",
    "7": "Manual",
    "PADS": "PADS TO MATCH ALL CUSHIONS",
    "MUG": None,
    "20016": "shipping " + "and " * 5000 + "x",
}


def test_fees_are_told_from_products_with_like_titles(spark):
    rows = [(code, title, 10, False) for code, title in (FEES | PRODUCTS).items()]
    rows += [
        ("30001", "Delivery", 900, False),
        ("30002", "Delivery", 900, True),
    ]  # in every order; a best seller
    items = spark.createDataFrame(rows, "item_id string, title string, sales int, described boolean")
    items = items.selectExpr("*", "false as service")

    found = (
        items.withColumns(as_words())
        .select("item_id", is_fee(True, False, 10), is_fee(False, True, 10))
        .collect()
    )

    assert {code for code, verdict, _ in found if verdict} == {*FEES, "30001"}
    # Where products have features, a "Delivery" without any is not one of them.
    assert {code for code, _, verdict in found if verdict} & {"20001", "20004", "30002"} == {"20004"}


def test_what_is_not_for_sale_is_blocked_until_it_is_kept(spark):
    items = {f"i{number}": {"category": "Books"} for number in range(19)} | {
        "novel": {"title": "Delivery", "category": "Books"},
        "van": {"title": "Delivery", "category": "Services"},
        "POST": {"title": "Postage"},
        "lamp": {"status": "draft"},
        "vase": {"status": "archived", "in_stock": False},
    }
    events = [event("ann", item, day=100) for item in (*items, "stray")]
    events += [event("bob", f"old{number}", day=0) for number in range(5)]
    graph = graph_of(spark, events, described(**items))

    def blocked(*more, **values):
        reasons = make_rules(graph, settings(**values), *more).reasons.to_pylist()
        found = zip(graph.item_keys.to_pylist(), reasons, strict=True)
        return {item: why for item, why in found if why and not item.startswith("old")}

    by_default = dict.fromkeys(("POST", "van"), "not a product")
    by_default |= {"lamp": "draft", "vase": "archived", "stray": "not in the catalog"}
    assert blocked() == blocked(RuleSettings(keep=["POST"])) == by_default
    assert blocked(RuleSettings(), rules__keep=list(by_default)) == {"vase": "out of stock"}
    assert "stray" not in blocked(RuleSettings(), rules__catalog_coverage=0.97)  # it has 24 of 25
    assert "Not a product, and so in no list: POST, van." in make_rules(graph, settings()).notes[0]
