import pyarrow as pa
import pytest

from cobuy.cli import main
from cobuy.operate.writing import writing
from cobuy.publish.stage import amend
from cobuy.store.location import Location

TITLES = [
    "</script><script>window.hacked=1</script>",
    "<a href='x'>link</a> <img src=x onerror=hacked=1>",
    "=SUM(A1)",
]


@pytest.fixture(scope="session")
def titles():
    return TITLES + [f"Thing {number}" for number in range(len(TITLES), 12)]


@pytest.fixture(scope="session")
def reported(spark, titles, tmp_path_factory):
    """A run with awkward titles, two groups, a duplicate row and a rejected one, and then its report."""
    folder = tmp_path_factory.mktemp("reported")
    rows = [
        f"secret{user},i{user % 2 * 6 + (user // 2 + step) % 6},{1700000000 + step}"
        for user in range(60)
        for step in range(4)
    ]
    (folder / "events.csv").write_text(
        "\n".join(["user_id,item_id,timestamp", *rows, rows[0], "secret0,,1700000000"])
    )
    (folder / "items.csv").write_text(
        "\n".join(["item_id,title", *(f"i{n},{t}" for n, t in enumerate(titles))])
    )
    out = Location.of(folder / "out")
    files = ["--events", folder / "events.csv", "--items", folder / "items.csv", "--out", out]
    settings = ["--set=model.name=item", "--set=evaluate.split=random", "--set=recommend.k=2"]
    assert main(["run", *map(str, files), "--run-id", "r", *settings]) == 0
    groups = [
        {"item_id": f"i{n}", "group_id": n // 6 + 1, "size": 6, "label": titles[n // 6], "run_id": "r"}
        for n in range(12)
    ]
    with writing(out) as writer:
        amend(writer, "r", {"item_groups": pa.Table.from_pylist(groups)})
    assert main(["report", "--out", str(out)]) == 0
    return folder / "out" / "report.html"
