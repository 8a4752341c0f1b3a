"""docs/tables.md is true: its columns are the tables', and its code runs."""

import re
from pathlib import Path

import pytest
from deltalake import DeltaTable

from cobuy.tables import SCHEMAS

PAGE = (Path(__file__).parents[2] / "docs/tables.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_every_table_is_listed_with_its_columns():
    listed = dict(re.findall(r"^\| `(\w+)` \| ([\w, ]+) \|.+\|$", PAGE, re.MULTILINE))
    assert listed == {name: ", ".join(schema.names) for name, schema in SCHEMAS.items()}


@pytest.mark.parametrize("setup", blocks("python"), ids=["spark", "duckdb", "polars"])
def test_the_queries_read_the_served_run(setup, shop, request):
    related = {"tea": ["pot", "cup", "jug"], "pot": ["jug", "tea"]}
    shop.run(
        "mon",
        items=[{"item_id": id, "title": id.title()} for id in ("tea", "pot", "cup", "jug")],
        similar_items=[
            {"item_id": item, "relation": "related", "rank": rank, "similar_item_id": other, "score": 1.0}
            for item, others in related.items()
            for rank, other in enumerate(others, 1)
        ],
        recommendations=[
            {
                "user_id": "ann",
                "rank": 1,
                "item_id": "pot",
                "score": 1.0,
                "source": "item",
                "because_item_id": "tea",
            },
            {"user_id": "ann", "rank": 2, "item_id": "cup", "score": 1.0, "source": "popular"},
        ],
    )
    DeltaTable(f"{shop.out}/recommendations").delete()  # as if the next publish had begun
    scope = {"OUT": str(shop.out), "spark": request.getfixturevalue("spark") if "spark." in setup else None}
    exec(setup, scope)
    page, cart, email, visitor = ([tuple(row) for row in scope["query"](sql)] for sql in blocks("sql"))
    assert page == [("pot", "Pot"), ("cup", "Cup"), ("jug", "Jug")]
    assert [item for item, _ in cart] == ["jug", "cup"]
    assert email == [("ann", "Pot", "Tea")]
    assert visitor == [("tea",)]
