import numpy as np
import pytest

from cobuy.cli import main
from cobuy.store.location import Location

AISLES = ("tea", "tools", "toys")


@pytest.fixture(scope="session")
def purchases():
    """Each customer buys five items of one aisle, and some buy one more from anywhere."""
    rng, pairs = np.random.default_rng(0), set()
    for number in range(150):
        aisle = AISLES[number % 3]
        items = [f"{aisle}-{place}" for place in rng.choice(12, 5, replace=False)]
        items += [f"{rng.choice(AISLES)}-{rng.integers(12)}"] * (number % 4 == 0)
        pairs |= {(f"{aisle}-fan{number}", item) for item in items}
    return pairs | {("hermit", "oddity")}


@pytest.fixture(scope="session")
def planted(spark, purchases, tmp_path_factory):
    """A published run. Its log also has repeats, views, a full return and a crawler, which link nobody."""
    folder = tmp_path_factory.mktemp("planted")
    rows = [f"{user},{item},purchase,o1" for user, item in sorted(purchases)]
    rows += [f"{user},{item},purchase,o2" for user, item in sorted(purchases)[::7]]
    rows += [f"toys-browser,toys-{place},view," for place in range(3)]
    rows += ["hermit,tea-0,purchase,o3", "hermit,tea-0,return,o4"]
    rows += [f"crawler,{aisle}-{place},purchase,o5" for aisle in AISLES for place in range(12)]
    (folder / "events.csv").write_text("\n".join(["user_id,item_id,event,basket_id", *rows]))
    items = [f"{aisle}-{place},Thing {place},{aisle}" for aisle in AISLES for place in range(12)]
    (folder / "items.csv").write_text("\n".join(["item_id,title,aisle", *items]))
    files = ["--events", folder / "events.csv", "--items", folder / "items.csv", "--out", folder / "out"]
    settings = ["model.name=popular", "evaluate.enabled=false", "graph.max_items_per_user=20"]
    assert main(["run", *map(str, files), "--run-id", "r", *(f"--set={each}" for each in settings)]) == 0
    return Location.of(folder / "out")
