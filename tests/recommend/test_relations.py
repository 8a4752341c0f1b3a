"""What a product page shows."""

from collections import Counter, defaultdict
from itertools import permutations

import numpy as np
import pytest

from described_items import described
from small_shops import event, graph_of, ids, lists_of, purchases, relations_of, settings


def neighbors(relations, name, item):
    return ids(relations.get((name, item), []), "similar_item_id").split()


@pytest.mark.parametrize("plan", ["auto", "grid"])
def test_a_pair_needs_two_customers_and_has_its_lift_and_confidence(spark, plan):
    rng = np.random.default_rng(0)
    baskets = [(f"u{rng.integers(6)}", {f"i{item}" for item in rng.choice(25, 4)}) for _ in range(60)]
    baskets += [("ann", {"i0", "habit"})] * 9 + [(None, {"i0", "gift"})] * 2
    baskets += [
        ("bob", {f"i{item}"}) for item in rng.integers(25, size=20)
    ]  # they make no pair, and yet count
    events = [
        event(user, item, basket_id=str(number))
        for number, (user, items) in enumerate(baskets)
        for item in items
    ]
    chosen = settings(engine__plan=plan, engine__broadcast_mb=0.004, similarity__neighbors=4)
    sold, together = Counter(item for _, items in baskets for item in items), defaultdict(list)
    for number, (user, items) in enumerate(baskets):
        for pair in permutations(items, 2):
            together[pair].append(user or number)

    relations = relations_of(graph_of(spark, events, chosen=chosen), chosen)

    for item in sold:
        shared = {b: len(by) for (a, b), by in together.items() if a == item and len(set(by)) > 1}
        jaccard = {other: both / (sold[item] + sold[other] - both) for other, both in shared.items()}
        rows = relations.get(("bought_together", item), [])
        assert [row["score"] for row in rows] == pytest.approx(sorted(jaccard.values(), reverse=True)[:4])
        for row in rows:
            other = row["similar_item_id"]
            confidence = shared[other] / sold[item]
            expected = shared[other], confidence, confidence / (sold[other] / len(baskets))
            assert (row["cooccurrences"], row["confidence"], row["lift"]) == pytest.approx(expected)
    assert neighbors(relations, "bought_together", "gift") == ["i0"]
    assert {row["source"] for row in relations["related", "habit"]} == {"popular"}


def test_a_page_is_varied_and_has_complements_and_no_dead_stock(spark):
    looks = ("red", "floral", "woodland", "spotty", "skull", "paisley")
    titles = {look: f"{look} lunch bag" for look in (*looks, "dead", "new")}
    titles |= {"flask": "red steel flask", "box": "sandwich box", "rug": "wool rug"}
    orders = [(*looks, "flask", "box")] * 3 + [looks] * 2 + [("rug",)] * 3
    events = [
        event(f"u{number}", item, day=200 + number, basket_id=str(number))
        for number, items in enumerate(orders)
        for item in items
    ]
    events.append(event("early", "dead", day=0, basket_id="x"))
    graph = graph_of(spark, events, described(**{item: {"title": title} for item, title in titles.items()}))

    varied = relations_of(graph, settings(recommend__k=4))
    plain = relations_of(graph, settings(recommend__k=4, rules__related_variety=0, rules__keep=["dead"]))

    assert set(neighbors(plain, "related", "red")) < set(looks)
    assert neighbors(varied, "related", "red")[0] in looks
    assert {"flask", "box"} < set(neighbors(varied, "related", "red"))
    assert sorted(neighbors(varied, "complements", "red")) == ["box", "flask"]
    assert {"dead", "new"} & set(neighbors(varied, "similar_content", "red")) == {"new"}
    assert "dead" in neighbors(plain, "similar_content", "red")
    [row] = (row for row in varied["also_bought", "red"] if row["similar_item_id"] == "box")
    assert (row["confidence"], row["lift"]) == pytest.approx((3 / 5, 3 / 5 / (3 / 9)))


def test_a_category_outranks_titles_and_vectors_are_the_content(spark):
    items = {
        "phone": {"title": "Nova phone", "category": "phones", "vector": [2, 0, 0]},
        "case": {"title": "Case for Nova phone", "category": "cases", "vector": [0, 1, 0]},
        "rival": {"title": "Pixo", "category": "phones", "vector": [3, 4, 0]},
        "new": {"title": "Zed", "category": "lamps", "vector": [12, 0, 5]},
        "opposite": {"title": "Nova phone", "category": "phones", "vector": [-1, 0, 0]},
        "bare": {"category": "cases"},
    }
    histories = {"ann": "phone case rival", "bob": "phone case rival", "cy": "phone"}
    graph = graph_of(spark, purchases(**histories), described(**items))

    relations = relations_of(graph, settings())

    assert neighbors(relations, "complements", "phone") == ["case"]
    alike = {row["similar_item_id"]: row["score"] for row in relations["similar_content", "phone"]}
    assert alike == pytest.approx({"new": 12 / 13, "rival": 3 / 5})
    assert neighbors(relations, "similar_content", "bare")[0] == "case"
    few = relations_of(graph, settings(recommend__k=1, rules__content_rows=6))
    assert neighbors(few, "similar_content", "phone") == ["new"]
    assert ids(lists_of(graph, settings(model__name="content"))["cy"][:2]) == "new rival"
    by_hybrid = ids(lists_of(graph, settings())["cy"]).split()
    assert by_hybrid.index("new") < by_hybrid.index("opposite")


def test_many_vectors_are_searched_by_cluster(spark):
    angles = np.linspace(0, 1.7, 250) ** 2  # the gaps widen, so an item's nearest is the one before it
    items = {f"i{n:03}": {"vector": [np.cos(angle), np.sin(angle)]} for n, angle in enumerate(angles)}
    graph = graph_of(spark, purchases(ann="i000"), described(**items))

    relations = relations_of(graph, settings(similarity__max_fanout=20, rules__deny=["i199"]))

    assert neighbors(relations, "similar_content", "i100")[:2] == ["i099", "i101"]
    assert neighbors(relations, "similar_content", "i200")[:2] == ["i201", "i198"]
    assert len(neighbors(relations, "similar_content", "i100")) < 100
