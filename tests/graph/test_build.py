from datetime import timedelta

import pyarrow as pa
import pytest

from cobuy.config.modeling import GraphSettings
from cobuy.errors import CobuyError
from cobuy.graph import vertices
from cobuy.graph.products import Products, case_twins
from cobuy.ingest.catalog.described import DESCRIBED
from cobuy.ingest.catalog.known import GIVEN, Catalog
from cobuy.recommend.popularity import popularity_of
from small_shops import START, catalog, event, graph_of, log_of, purchases, settings


def built(spark, events, items=None, as_of=None, **values):
    return graph_of(spark, events, items, settings(**values), as_of=as_of)


def test_users_items_and_features_are_distinct_vertices(spark):
    events = [event("1", "1"), event("2", "1"), event("2", "0"), event("2", "3", "view")]
    graph = built(spark, events, catalog(**{"1": {"title": "Red mug", "brand": "1"}, "new": {"brand": "1"}}))

    found = [(row["id"], row["kind"], row["key"]) for row in graph.frame.vertices.sort("id").collect()]
    names = [
        "item 1",
        "item 0",
        "item 3",
        "item new",
        "brand 1",
        "title mug",
        "title red",
        "user 1",
        "user 2",
    ]
    assert found == [(number, *name.split()) for number, name in enumerate(names)]
    assert {(row["src"], row["relationship"], row["dst"]) for row in graph.frame.edges.collect()} == {
        *((src, "HAS_FEATURE", dst) for src, dst in ((0, 4), (0, 5), (0, 6), (3, 4))),
        *((src, "PURCHASES", dst) for src, dst in ((7, 0), (8, 0), (8, 1))),
        (8, "VIEWS", 2),
    }


def test_variants_and_spellings_fold_into_one_product(spark):
    items = catalog(
        S={"parent": "SHIRT", "size": "s", "in_stock": False},
        M={"parent": "SHIRT", "size": "m", "in_stock": True},
    )
    events = purchases(ann="S M POST", bob="m hat", cy="HAT")
    graph = built(
        spark,
        events,
        items,
        graph__merge_case=True,
        graph__parent_column="parent",
        graph__exclude_items=["PO.*"],
    )

    assert graph.catalog["item_id"].to_pylist() == ["HAT", "SHIRT"]
    assert graph.item_stats["buyers"].to_pylist() == [2, 2]
    shirt = graph.catalog.to_pylist()[1]
    assert (shirt["in_stock"], dict(shirt["features"])["size"]) == (True, ["m", "s"])


def test_as_of_and_a_window_bound_the_events(spark):
    events = [event("ann", f"day{day}", day=day) for day in range(10)]
    graph = built(spark, events, as_of=START + timedelta(days=7), graph__window_days=3)
    assert graph.catalog["item_id"].to_pylist() == ["day4", "day5", "day6"]


def test_a_log_with_nothing_to_learn_from_is_refused(spark):
    with pytest.raises(CobuyError, match="nothing to learn from"):
        built(spark, [event("ann", "A", "listened")])
    with pytest.raises(CobuyError, match="no events before 2025-01-01"):
        built(spark, [event("ann", "A", day=1)], as_of=START)


def test_ids_that_differ_only_in_case_are_one_item_if_they_have_one_title(spark):
    titles = {"a1": "Red  mug", "A1": "RED MUG", "b1": "Pot", "B1": "Pan", "c1": None, "C1": None}
    items = catalog(**{id: {"title": title} for id, title in titles.items()})
    events = purchases(ann="a1 b1 c1", bob="a1 B1 C1", cy="A1 a1", dee="A1")

    graph = built(spark, events, items)
    assert graph.item_keys.to_pylist() == ["a1", "B1", "C1", "b1", "c1"]
    assert graph.item_stats["buyers"].to_pylist() == [4, 1, 1, 1, 1]
    assert not len(log_of(spark, events, items, settings(graph__merge_case=False)).aliases)


def test_a_title_that_the_log_gave_earlier_joins_spellings_unless_a_catalog_parts_them():
    said = [("A1", "White heart", 1), ("A1", "Cream heart", 2), ("a1", "WHITE HEART", 1)]
    said += [("B1", "damaged", 1), ("B1", "Pot", 2), ("b1", "damaged", 1), ("b1", "Pan", 2)]
    rows = [{"item_id": id, "column": "title", "value": title, "rank": rank} for id, title, rank in said]
    about_items = pa.Table.from_pylist(rows, DESCRIBED)
    assert case_twins(Catalog(catalog(), about_items, settings())) == [{"A1", "a1"}]
    assert case_twins(Catalog(catalog(A1={"title": "Cream heart"}), about_items, settings())) == []


def test_a_product_has_its_variants_numbers_and_is_for_sale_if_one_is():
    def variant(id, parent, **more):
        return {"item_id": id, "features": [("parent", [parent])], "listed": True, **more}

    rows = [
        variant("TEE-1", "TEE", status="archived", numbers=[("price", 1.0), ("weight", 3.0)]),
        variant("TEE-2", "TEE", numbers=[("price", 9.0)], vector=[0.5, 1.0]),
        variant("HAT-1", "HAT", status="draft"),
        variant("HAT-2", "HAT", listed=False),
        variant("CAP", "CAP", status="hidden"),
        variant("CAP-1", "CAP"),
    ]
    items = pa.Table.from_pylist(rows, GIVEN)
    tee, hat, cap = Products.of(items, GraphSettings(parent_column="parent")).fold(items).to_pylist()
    assert (dict(tee["numbers"]), tee["vector"]) == ({"price": 9.0, "weight": 3.0}, [0.5, 1.0])
    assert [product["status"] for product in (tee, hat, cap)] == [None, "draft", "hidden"]


def test_a_crawler_or_a_giant_order_counts_nowhere(spark):
    events = [event("ann", item, basket_id="1") for item in "AB"] + [event(None, "B", basket_id="2")]
    events += [event("crawler", item, basket_id="3") for item in "ACDEF"]
    events += [event(None, item, basket_id="4") for item in "AGHI"]
    events += [event("bob", item, basket_id="5") for item in "JKLM"]
    graph = built(spark, events, graph__max_items_per_user=4, graph__max_basket_items=3)

    popularity = dict(zip(graph.item_keys.to_pylist(), popularity_of(graph.item_stats), strict=True))
    assert popularity == {"A": 1, "B": 2, "J": 1, "K": 1, "L": 1, "M": 1}
    assert sorted((graph.baskets.whole().toarray() != 0).sum(axis=1)) == [1, 2]
    assert graph.metadata.counts["edges"] == graph.frame.edges.count() == 7


def test_a_window_counts_from_the_logs_real_end(spark):
    events = [event(f"u{user}", f"day{day}", day=day) for day in range(10) for user in range(20)]
    graph = built(spark, [*events, event("u0", "misdated", day=35)], graph__window_days=2)
    assert graph.item_keys.to_pylist() == ["day8", "day9", "misdated"]


def test_users_are_numbered_by_id_in_any_number_of_ranges(spark, monkeypatch):
    monkeypatch.setattr(vertices, "_USERS_PER_RANGE", 70)
    keys = [f"{letter}{number}" for number in range(100) for letter in "aZé"]
    users = spark.createDataFrame([(key,) for key in keys], "key string").repartition(3)
    assert {row.key: row.id for row in vertices.numbered(users, 300, 5).collect()} == {
        key: number for number, key in enumerate(sorted(keys), 5)
    }
