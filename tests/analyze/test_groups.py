from collections import defaultdict

import numpy as np
import pytest
from scipy.sparse import csr_array

from cobuy import query
from cobuy.analyze.communities import by_size, communities
from cobuy.cli import main
from cobuy.query.snapshot import Snapshot


def analyzed(out, *settings):
    assert main(["analyze", "--out", str(out), *(f"--set={each}" for each in settings)]) == 0
    shop = Snapshot(out)
    return [shop.rows(f"select * from {name} order by 1") for name in ("item_groups", "customer_segments")]


def aisles(rows, key):
    """The prefixes of the ids in each group."""
    found = defaultdict(set)
    for row in rows:
        found[row["group_id"]].add(row[key].partition("-")[0])
    return found.pop(0), sorted(map(sorted, found.values()))


@pytest.fixture(scope="module")
def found(planted):
    return analyzed(planted)


def test_planted_groups_are_found_and_a_browser_joins_by_views(found):
    items, users = found
    assert aisles(items, "item_id") == ({"oddity"}, [["tea"], ["tools"], ["toys"]])
    assert aisles(users, "user_id") == ({"hermit", "crawler"}, [["tea"], ["tools"], ["toys"]])


def test_groups_have_sizes_and_labels_that_show_reads(found, planted):
    [group] = query.show_item(planted, "tools-3").parts["group"].to_pylist()
    assert (group["size"], group["label"].partition(" Thing ")[0]) == (12, "aisle tools:")
    [segment] = query.show_user(planted, "toys-browser").parts["segment"].to_pylist()
    assert (segment["group_id"], segment["size"]) == (1, 51)
    assert segment["label"].startswith("aisle toys: Thing ")


@pytest.mark.slow
@pytest.mark.before_release
def test_the_result_is_the_same_on_the_grid_plan(found, planted):
    assert analyzed(planted, "engine.plan=grid") == found


def test_those_outside_a_small_sample_join_its_groups(found, planted):
    assert analyzed(planted, "analyze.sample=24") == found


def test_weights_decide_the_communities():
    links = np.ones((7, 7)) - np.eye(7)
    links[:3, :3] *= 20
    links[3:6, 3:6] *= 20
    links[6] = links[:, 6] = 0
    assert by_size(communities(csr_array(links), 1.0, 0)).tolist() == [0, 0, 0, 1, 1, 1, -1]


def test_a_graph_without_edges_has_no_communities():
    assert by_size(communities(csr_array((2, 2)), 1.0, 0)).tolist() == [-1, -1]
