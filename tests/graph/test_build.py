from datetime import timedelta

import pyarrow as pa
import pytest

from cobuy.errors import CobuyError
from cobuy.graph import vertices
from cobuy.pipeline.notes import doubts
from small_shops import START, catalog, event, graph_of, purchases, settings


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


def test_likely_twins_and_charges_are_pointed_out():
    names = ["POST", "85123A", "85123a", *map(str, range(10000, 10100))]
    twins, charges = doubts(pa.table({"item_id": names, "title": pa.nulls(len(names), pa.string())}))
    assert "85123A and 85123a" in twins
    assert "products: POST." in charges
    assert doubts(catalog(mug={"title": "Coffee mug"}, cup={})) == []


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
