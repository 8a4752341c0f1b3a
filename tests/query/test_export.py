import networkx as nx
import pytest

from cobuy.cli import main


@pytest.fixture
def exported(small_shop, tmp_path):
    def export(*words):
        file = tmp_path / "part.graphml"
        assert main(["export", *words, "--out", str(small_shop), "--file", str(file)]) == 0
        graph = nx.read_graphml(file)
        return nx.relabel_nodes(graph, dict(graph.nodes(data="key")))

    return export


def weights(graph):
    return {" ".join(sorted(ends)): weight for *ends, weight in graph.edges(data="weight")}


def test_items_are_joined_by_their_shared_buyers(exported):
    graph = exported("items", "--min-weight", "2")
    assert weights(graph) == {"MUG TEA": 2, "POT TEA": 2, "JAR TEA": 2, "JAR POT": 2, "AXE SAW": 2}
    assert graph.edges["JAR", "TEA"]["similarity"] == pytest.approx(2 / 3)
    assert graph.nodes["SAW"]["label"] == r"<script>\x1b[2J"


def test_users_keep_their_nearest_neighbor(exported):
    assert weights(exported("users", "--top-k", "1")) == {"ann bob": 2, "bob cat": 3, "dan o'neil": 2}


def test_purchases_lead_from_users_to_items_and_weigh_orders(exported):
    graph = exported("purchases", "--limit", "1")
    assert list(graph.edges(data="weight")) == [("ann", "TEA", 2)]
    assert dict(graph.nodes(data="labels")) == {"TEA": ":Item", "ann": ":User"}


def test_an_impossible_export_is_refused(refusal, small_shop):
    assert "--limit" in refusal("export", "--limit", "900000")
    assert "cobuy analyze" in refusal("export", "--group", "1")
    assert "is a folder" in refusal("export", "--file", str(small_shop))
    assert "Cannot write" in refusal("export", "--file", str(small_shop.parent / "events.csv" / "x"))
