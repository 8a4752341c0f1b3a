"""Rules on numbers, and rules that come on top of the shop's."""

import pytest

from cobuy.config.rules import RuleSettings
from cobuy.errors import CobuyError
from cobuy.recommend import item_rows
from cobuy.recommend.rules import make_rules
from cobuy.recommend.selectors import select_items
from described_items import described
from small_shops import event, graph_of, settings

ITEMS = {
    "A": {"brand": "Café", "size": "8.0", "numbers": {"price": 2, "margin": 1, "size": 8}},
    "B": {"brand": "Acme", "numbers": {"price": 5, "margin": 4}},
    "C": {"brand": "Acme", "numbers": {"price": 9.5, "margin": 16}},
    "D": {"numbers": {"margin": -3}},
    "price<3": {"brand": "a>b"},
}


@pytest.fixture(scope="module")
def graph(spark):
    days = {"A": (0, 100), "B": (69.5, 99), "C": (80,), "price<3": (60,)}
    events = [event(f"u{day}", item, day=day) for item, sales in days.items() for day in sales]
    return graph_of(spark, events, described(**ITEMS))


def by_id(graph, values):
    return dict(zip(graph.item_keys.to_pylist(), values, strict=True))


def test_selectors_compare_numbers_and_text(graph):
    expected = {
        "price<5": "A",
        "Price <= 5": "A B",
        "price>5": "C",
        "price>=5e0": "B C",
        "price=5.00": "B",
        "price!=5": "A C",  # an unknown price is in no comparison
        "margin<-1": "D",
        "age_days<=30": "B C D",
        "brand=CAFE\u0301": "A",
        "brand!=acme": "A D price<3",
        "brand=a>b": "price<3",
        "size=8": "A",
        "price<3": "price<3",
        "b": "B",
        "Tea > Green": "",
        "YWJjZA==": "",
    }
    found = {
        text: graph.item_keys.filter(select_items(graph, [text], "test")).to_pylist() for text in expected
    }
    assert {text: " ".join(sorted(items)) for text, items in found.items()} == expected
    assert select_items(graph, ["D", "price>5"], "test").sum() == 2


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (
            "cost<5",
            "no column cost. Their features are: brand, size. Their numbers are: age_days, margin, price",
        ),
        ("price<cheap", "needs a number"),
        ("price=nan", "needs a number"),
        ("brand>5", "the items' numbers are"),
    ],
)
def test_a_bad_comparison_is_an_error(graph, selector, message):
    with pytest.raises(CobuyError, match=f"rules.deny .*{message}"):
        make_rules(graph, settings(rules__deny=[selector]))


def test_items_keep_their_numbers_and_get_an_age(graph):
    items = item_rows.catalog_tables(graph, make_rules(graph, settings()), settings(), "run")["items"]
    numbers = by_id(graph, items["numbers"].to_pylist(maps_as_pydicts="strict"))
    assert numbers["B"] == {"price": 5, "margin": 4, "age_days": 30}
    assert numbers["D"] == {"margin": -3, "age_days": 0}


def test_a_boost_follows_a_column(graph):
    rules = make_rules(graph, settings(rules__boost_by={"margin": 0.5}, rules__boost={"price<5": 3}))
    assert by_id(graph, rules.multipliers) == pytest.approx(
        {"A": 1.5, "B": 1, "C": 2, "D": 0.1, "price<3": 1}
    )


def test_further_rules_apply_as_well(graph):
    shop = settings(
        rules__allow=["A", "B", "C"], rules__boost={"B": 2}, rules__max_per={"brand": 2}, rules__repeat=["A"]
    )
    more = RuleSettings(allow=["B", "C", "D"], deny=["C"], boost={"B": 3}, max_per={"brand": 1}, repeat=["B"])

    rules = make_rules(graph, shop, more)

    assert by_id(graph, rules.multipliers) == {"A": 0, "B": 6, "C": 0, "D": 0, "price<3": 0}
    assert sorted(graph.item_keys.filter(rules.repeatable).to_pylist()) == ["A", "B"]
    starts, groups = rules.caps.members
    assert min(rules.caps.limits[groups[starts[1] : starts[2]]]) == 1
