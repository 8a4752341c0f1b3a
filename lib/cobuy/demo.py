"""A generated shop. Each customer favors one department, and within it a few styles, so there is much to find."""

from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

DEPARTMENTS = {
    "Coffee": ["Grinder", "Kettle", "Dripper", "Mug", "Scale", "Carafe", "Tamper", "Canister"],
    "Camping": ["Tent", "Lantern", "Stove", "Hammock", "Backpack", "Flask", "Compass", "Tarp"],
    "Garden": ["Trowel", "Planter", "Hose", "Shears", "Trellis", "Rake", "Birdhouse", "Sprinkler"],
    "Baking": ["Whisk", "Rolling Pin", "Loaf Pan", "Sieve", "Spatula", "Apron", "Cake Stand", "Timer"],
    "Cycling": ["Helmet", "Pump", "Saddle", "Pannier", "Bell", "Lock", "Jersey", "Mudguard"],
    "Office": ["Notebook", "Pen", "Desk Lamp", "Stapler", "Binder", "Letter Tray", "Ruler", "Planner"],
}
STYLES = ["Classic", "Compact", "Nordic", "Rustic", "Deluxe", "Travel"]
_START, _DAYS = np.datetime64("2025-01-01T00:00:00"), 180


def write_shop(folder: Path, customers: int = 1500, seed: int = 0) -> tuple[Path, Path]:
    """Write events.csv and items.csv, and return their paths."""
    rng = np.random.default_rng(seed)
    goods = [(name, *pair) for name, things in DEPARTMENTS.items() for pair in product(STYLES, things)]
    department, style, thing = map(np.array, zip(*goods, strict=True))
    ids = np.array([f"P{100 + number}" for number in range(len(goods))])
    appeal = rng.lognormal(0, 0.7, len(goods))
    rows = []
    for customer in range(customers):
        taste = appeal * np.where(department == rng.choice(list(DEPARTMENTS)), 40, 1)
        taste *= np.where(np.isin(style, rng.choice(STYLES, 2)), 6, 1)
        for visit in range(rng.integers(2, 7)):
            moment, order = rng.integers(_DAYS * 86_400), f"{customer}-{visit}"
            for item in rng.choice(ids, rng.integers(1, 5), replace=False, p=taste / taste.sum()):
                for event in ("view", "addtocart", "transaction")[: rng.choice([1, 2, 3], p=[0.4, 0.1, 0.5])]:
                    moment += rng.integers(10, 120)
                    basket = order if event == "transaction" else None
                    rows.append((str(_START + moment), f"C{1000 + customer}", event, str(item), basket))
    events = pa.table(
        list(zip(*sorted(rows), strict=True)), ["timestamp", "user_id", "event", "item_id", "basket_id"]
    )
    items = pa.table(
        {"item_id": ids, "title": np.char.add(np.char.add(style, " "), thing), "category": department}
    )
    folder.mkdir(parents=True, exist_ok=True)
    csv.write_csv(events, folder / "events.csv")
    csv.write_csv(items, folder / "items.csv")
    return folder / "events.csv", folder / "items.csv"
