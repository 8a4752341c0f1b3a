from collections import Counter
from functools import partial
from itertools import product

import pytest

from cobuy.analyze import projection
from cobuy.errors import CobuyError


@pytest.fixture
def project(spark, planted):
    return partial(projection, spark, str(planted))


def shared(purchases, side):
    pairs = [pair if side == "users" else pair[::-1] for pair in purchases]
    return Counter((a, b) for (a, via), (b, other) in product(pairs, pairs) if via == other and a != b)


def weights(frame):
    keys = {row.id: row.key for row in frame.vertices.collect()}
    return {(keys[row.src], keys[row.dst]): row.weight for row in frame.edges.collect()}


@pytest.mark.parametrize(("side", "least"), [("items", 1), ("users", 3)])
def test_a_full_projection_counts_what_each_pair_shares(project, purchases, side, least):
    expected = {pair: count for pair, count in shared(purchases, side).items() if count >= least}
    assert weights(project(side, min_weight=least)) == expected


@pytest.mark.parametrize("side", ["items", "users"])
def test_top_k_keeps_the_heaviest_edges(project, purchases, side):
    everything, kept = shared(purchases, side), weights(project(side, top_k=3, max_pairs=0))
    assert kept.items() <= everything.items()
    for vertex in {a for a, _ in everything}:
        full, cut = (sorted(w for (a, _), w in each.items() if a == vertex) for each in (everything, kept))
        assert cut == full[-3:]


def test_an_unweighted_projection_has_no_weights(project):
    assert project(weighted=False, top_k=1).edges.columns == ["src", "dst"]


def test_an_enormous_projection_is_refused_with_its_size(project, purchases):
    with pytest.raises(CobuyError, match=f"would join {shared(purchases, 'users').total():,} pairs"):
        project("users", max_pairs=1000)
