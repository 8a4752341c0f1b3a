import shutil
import subprocess
import sys

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from cobuy import query
from cobuy.cli import main
from cobuy.store.delta import Table
from cobuy.store.location import Location
from cobuy.tables import RECOMMENDATIONS


def pick(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_a_user_has_a_list_a_history_and_favorites(show):
    cat = show("user", "cat")
    assert pick(cat["history"], "item_id", "action")[:2] == [("SAW", "viewed"), ("MUG", "returned")]
    assert {row["title"] for row in cat["history"][2:]} == {"Green tea", "Tea pot", "Glass jar"}
    assert pick(cat["favorite_features"], "feature", "value", "items")[:2] == [
        ("title", "tea", 2),
        ("category", "kitchen", 2),
    ]
    assert pick(cat["recommendations"], "rank", "item_id", "title")[0] == (1, "TEA", "Green tea")


def test_an_id_is_never_read_as_sql(show):
    assert {row["item_id"] for row in show("user", "o'neil")["history"]} == {"SAW", "AXE"}
    assert show("user", "x' or '1'='1 $user")["history"] == []


def test_an_unknown_user_gets_the_popular_items(show):
    answer = show("user", "zed")
    assert "does not know the user zed" in answer["notes"][0]
    assert pick(answer["recommendations"], "item_id", "source")[0] == ("TEA", "popular")


def test_an_item_has_neighbors_with_titles(show):
    neighbors = [row for row in show("item", "POT")["neighbors"] if row["relation"] == "also_bought"]
    assert pick(neighbors, "similar_item_id", "similar_title", "cooccurrences") == [
        ("JAR", "Glass jar", 2),
        ("TEA", "Green tea", 2),
    ]
    assert [row["score"] for row in neighbors] == pytest.approx([1, 2 / 3])


def test_an_item_is_found_by_a_merged_id_and_says_what_blocks_it(show):
    assert show("item", "mug")["details"][0]["item_id"] == "MUG"
    assert "out of stock" in show("item", "AXE")["notes"][1]


def test_an_unknown_item_gets_a_plain_answer(refusal):
    assert refusal("show", "item", "glass").splitlines() == [
        "Run first does not know the item glass. These come close:",
        "  JAR  Glass jar",
    ]
    assert "graph.exclude_items" in refusal("show", "item", "POST")


def test_titles_stay_text(show):
    assert "MUG,'=SUM(A1)," in show("best-sellers", format="csv")
    assert r"<script>\x1b[2J" in show("item", "SAW", format="table")


def test_a_part_can_be_chosen(show, refusal):
    assert show("user", "ann", "--part", "history", format="csv").startswith("item_id,title,action,")
    assert "recommendations, history" in refusal("show", "user", "ann", "--part", "past")


def test_runs_are_listed(show):
    assert pick(show("runs"), "run_id", "status", "served", "users") == [("first", "published", True, 5)]


def test_an_empty_folder_is_explained(tmp_path, capsys):
    for words in (["runs"], ["user", "ann"]):
        assert main(["show", "--out", str(tmp_path), *words]) == 2
        assert "cobuy run" in capsys.readouterr().err


def test_a_commit_that_no_run_names_is_not_read(small_shop, tmp_path):
    out = Location.of(shutil.copytree(small_shop, tmp_path / "out"))
    row = {"user_id": "ann", "rank": 3, "item_id": "OIL", "run_id": "unfinished"}
    write_deltalake(
        Table(out, "recommendations").location.uri,
        pa.Table.from_pylist([row], RECOMMENDATIONS),
        mode="append",
    )
    assert query.show_user(out, "ann").table["rank"].to_pylist() == [1, 2]


def test_sql_joins_tables_and_reads_a_missing_one_as_empty(show):
    joined = (
        "select title, degree from ITEMS join vertices on key = item_id and kind = 'item' order by id limit 1"
    )
    assert show("sql", joined) == [{"title": "Green tea", "degree": 3}]
    assert show("sql", "-- none yet\nselect count(*) as n, '$x' as x from item_groups") == [
        {"n": 0, "x": "$x"}
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "delete from events",
        "copy runs to '{}'",
        "select 1; copy runs to '{}'",
        "explain analyze copy runs to '{}'",
    ],
)
def test_sql_only_reads(refusal, tmp_path, sql):
    assert refusal("show", "sql", sql.format(tmp_path / "copy.parquet"))
    assert not list(tmp_path.iterdir())


def test_a_bad_or_huge_query_is_explained(refusal):
    assert "nope" in refusal("show", "sql", "select nope from events")
    assert "zero" in refusal("show", "sql", "select 1 / (id - id) from vertices")
    assert "LIMIT" in refusal(
        "show", "sql", "select a.rating from events a, events b, events c, events d, events e"
    )


def test_no_question_imports_spark(small_shop):
    code = "import sys; from cobuy.cli import main; sys.exit(main(sys.argv[1:]) or 'pyspark' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, "show", "why", "ann", "mug", "--out", small_shop], check=True)
