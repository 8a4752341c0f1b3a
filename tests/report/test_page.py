import base64
import gzip
import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from cobuy.cli import main
from cobuy.config import Settings
from cobuy.models.hybrid.model import Hybrid
from cobuy.query.snapshot import Snapshot
from cobuy.report import glossary, page, write_report
from staged_report import TITLES, graph_tables, publish, run_row


def figures(file):
    return json.loads(re.search(r'id="figures">(.*?)</script>', file.read_text())[1])


def catalog(file):
    packed = re.search(r'id="catalog">(.*?)</script>', file.read_text())[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def test_a_real_run_has_its_rows_and_its_accuracy(reported, read):
    text = read(reported)
    assert "read 242 stored 240 duplicate 1 rejected: no item 1" in text
    stored = Snapshot(reported.parent).rows("select model, value from metrics where metric = 'ndcg'")
    ndcg = {row["model"]: row["value"] for row in stored}
    assert re.search(rf"item model {ndcg['item']:.3f}[ ±.\d]* best sellers {ndcg['popular']:.3f}", text)
    assert "Run r is served" in text and "of 2023-11-14 at 22:13 UTC" in text


def test_even_demand_has_no_long_tail(reported):
    demand = figures(reported)["tail"]["data"][0]
    assert demand["y"] == demand["x"]


@pytest.mark.parametrize("name", ["network", "bipartite"])
def test_the_drawings_cover_a_large_group_that_has_no_best_seller(staged, name):
    items = figures(staged)[name]["data"][1]
    drawn = Counter(item["group"] for item in items["customdata"])
    assert drawn[1] >= 0.9 * drawn[2] > drawn[3] > 3
    assert len(set(items["marker"]["color"])) == 3


@pytest.mark.parametrize(
    "words",
    [
        "Best sellers The list for a visitor whom the shop does not know. 10 of 12 items REGENCY",
        "Trending Items that are bought far more lately than they used to be. 2 items",
        "Crème brûlée dish, große listed for 448 customers, due for 448",
        "cart Lists for 448 customers",
        "this placement 0.250 ± 0.020 the main list 0.300 ± 0.020",
        "History: 5 of 6 items bought, viewed",
        "Recommended: 5 of 8 items",
        "bought 9 times, last on",
        "Buying rhythm: 60% By the usual gap",
        "Moon phase: 40% Another kind of evidence",
        "1.5\u00d7 the ranking quality of customers' usual items",
        "1/2 in second place, and so on. hybrid model 0.400",
        "Serendipity hybrid model 0.700",
        "hybrid model 12.5% ± 2.0% best sellers 2.5% ± 2.0%",
        "hybrid model 0.450 ± 0.020 customers' usual items 0.350",
        "product pages 0.150",
        "served lists 50.0%",
    ],
)
def test_lists_metrics_and_signals_are_in_plain_words(staged, read, words):
    assert words in read(staged)


def test_every_family_of_signals_is_explained():
    assert {signal.family for signal in Hybrid(Settings()).blended if signal.family} == set(glossary.SIGNALS)


def test_titles_stay_text(staged, read):
    assert TITLES[0] not in staged.read_text() and TITLES[1] not in staged.read_text()
    assert TITLES[0] in read(staged) and "u202b" not in read(staged)


def test_customers_are_named_only_on_request_and_outside_out(staged, read, tmp_path, capsys):
    assert not re.search(r"secret\d", staged.read_text() + str(catalog(staged)))
    command = ["report", "--out", str(staged.parent), "--customer-ids"]
    assert main(command) == 2
    assert "--file" in capsys.readouterr().err
    assert main([*command, "--file", str(tmp_path / "named.html")]) == 0
    assert re.search(r"Customer secret\d", read(tmp_path / "named.html"))


def test_a_log_of_views_has_viewers_and_missing_parts_are_explained(out, read):
    publish(out, graph_tables(["Tea", "Pot", "Cup"], [[0, 2], [1, 2]], "VIEWS"))
    file = Path(write_report(out).uri)
    assert not re.search("buyer|bought|seller|Reorders|Trending|Placements", read(file))
    assert "were not tested" in read(file) and "cobuy analyze" in read(file)
    assert figures(file)["network"]["data"][1]["hovertext"][2] == "\u2068i2\u2069 · 2 viewers"
    assert catalog(file)["items"]["title"] == ["Cup", "Tea", "Pot"]


def test_a_placement_shows_its_own_rules_even_if_they_leave_it_empty(out, read):
    settings = run_row("mon", 1).settings
    produce = {"k": 5, "exclude": None, "rules": settings["rules"] | {"allow": ["aisle=fruit"]}}
    publish(out, graph_tables(["Tea"], [[0]]), settings=settings | {"placements": {"produce": produce}})
    assert 'produce k = 5 allow = ["aisle=fruit"] It is empty' in read(Path(write_report(out).uri))


def test_a_placement_that_took_another_test_is_not_compared_with_the_main_list(out, read):
    models = {"hybrid": 20, "placement:again": 20, "placement:short": 5}
    metrics = [{"model": model, "metric": "ndcg", "k": k, "value": 0.5} for model, k in models.items()]
    settings = run_row("mon", 1).settings | {"placements": {"again": {"exclude": "none"}, "short": {"k": 5}}}
    publish(out, graph_tables(["Tea"], [[0]]) | {"metrics": metrics}, settings=settings)
    text = read(Path(write_report(out).uri))
    assert text.count("this placement 0.500") == 2 and "main list" not in text


def test_a_catalog_that_does_not_fit_is_cut_and_the_page_says_so(out, read, monkeypatch):
    chance, count = random.Random(0), 3000
    titles = [chance.randbytes(40).hex() for _ in range(count)]
    lists = {f"i{item}": [f"i{other}" for other in chance.sample(range(count), 8)] for item in range(count)}
    links = [
        {"item_id": item, "relation": "related", "rank": rank, "similar_item_id": other}
        for item, others in lists.items()
        for rank, other in enumerate(others, 1)
    ]
    publish(out, graph_tables(titles, [[0, 1]]) | {"similar_items": links})
    limit = len(page.get_plotlyjs().encode()) + 150_000
    monkeypatch.setattr(page, "MOST_BYTES", limit)
    file = Path(write_report(out).uri)

    assert limit - 30_000 < file.stat().st_size <= limit
    stated = re.search(r"searches the ([\d,]+) items .* of 3,000. The first ([\d,]+) by buyers", read(file))
    searched, with_lists = (int(number.replace(",", "")) for number in stated.groups())
    packed = catalog(file)
    ids, [related] = packed["items"]["id"], packed["relations"]
    assert ids[:searched] == [f"i{item}" for item in range(searched)] and 0 < with_lists < searched < count
    assert (related["shown"], related["published"]) == ([5] * with_lists, [8] * with_lists)
    assert [ids[place] for place in related["place"]] == [
        i for item in ids[:with_lists] for i in lists[item][:5]
    ]
