import html
import re

import pytest

from cobuy.cli import main
from cobuy.store.location import Location
from staged_report import publish, whole_shop


@pytest.fixture(scope="session")
def reported(spark, tmp_path_factory):
    """The report on a real run, which has a duplicate row and a rejected one."""
    folder = tmp_path_factory.mktemp("reported")
    rows = [
        f"secret{user},i{user % 2 * 6 + (user // 2 + step) % 6},{1700000000 + step}"
        for user in range(60)
        for step in range(4)
    ]
    (folder / "events.csv").write_text(
        "\n".join(["user_id,item_id,timestamp", *rows, rows[0], "secret0,,1700000000"])
    )
    files = ["--events", folder / "events.csv", "--out", folder / "out"]
    settings = ["--set=model.name=item", "--set=evaluate.split=random", "--set=recommend.k=2"]
    assert main(["run", *map(str, files), "--run-id", "r", *settings]) == 0
    assert main(["report", "--out", str(folder / "out")]) == 0
    return folder / "out" / "report.html"


@pytest.fixture(scope="session")
def staged(tmp_path_factory):
    """The report on `whole_shop`."""
    folder = tmp_path_factory.mktemp("staged")
    publish(Location.of(folder), whole_shop())
    assert main(["report", "--out", str(folder)]) == 0
    return folder / "report.html"


@pytest.fixture(scope="session")
def read():
    def words(file):
        """What a page says, without its scripts."""
        body = re.search(r"<main>(.*)</main>", file.read_text(), re.DOTALL)[1]
        inline = re.sub(r"</?(a|b|bdi|abbr|code)\b[^>]*>", "", body)
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", inline)).split())

    return words
