"""cobuy's commands, as a user runs them, and what they leave."""

import random
from datetime import datetime, timedelta

from cobuy.cli import main
from cobuy.store.delta import Table
from cobuy.store.location import Location

QUICK = ["--set", "model.name=item", "--set", "evaluate.enabled=false", "--set", "recommend.k=3"]


def cobuy(*words):
    return main(list(map(str, words)))


def read(out, name):
    return Table(Location.of(out), name).read().to_pylist(maps_as_pydicts="strict")


def lists(out):
    return {
        (row["user_id"], row["rank"]): (row["item_id"], row["score"]) for row in read(out, "recommendations")
    }


def listed_items(out):
    return {item for item, _ in lists(out).values()}


def write_days(file, first, last, rows=60):
    """Seeded days of a shop with 60 users and 60 items in three tastes. A day is the same in every file."""
    lines = ["user_id,item_id,timestamp"]
    for day in range(first, last + 1):
        rng = random.Random(day)
        for row in range(rows):
            user, time = rng.randrange(60), datetime(2024, 3, 1) + timedelta(days=day + row / rows)
            lines.append(f"shopper-{user:02},i{user % 3 * 20 + int(20 * rng.random() ** 2)},{time:%F %T}")
    file.parent.mkdir(exist_ok=True)
    file.write_text("\n".join(lines) + "\n")
    return file


def write_catalog(file, items=range(60), out_of_stock=(0,)):
    rows = (f"i{item},Thing {item},b{item // 10},{item not in out_of_stock}\n" for item in items)
    file.write_text("item_id,title,brand,in_stock\n" + "".join(rows))
    return file
