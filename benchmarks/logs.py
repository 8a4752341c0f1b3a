"""Seeded logs with power-law users and items, and enough taste in them for accuracy to mean something."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

# The mean history, and the longest.
SHAPES = {"short": (10, 1000), "long": (100, 5000)}
_NICHE = 200  # items
_CHUNK = 2_000_000
_START, _SECONDS = 1_700_000_000, 365 * 86_400


def generate(
    path: str | Path,
    events: int,
    shape: str = "short",
    seed: int = 0,
    test: Path | None = None,
    items: int = 0,
) -> Path:
    """Write about `events` purchases as CSV. With `test`, every tenth user's last new item goes there.

    Unless it is given, the number of `items` grows with the root of the events.
    """
    rng = np.random.default_rng(seed)
    mean, longest = SHAPES[shape]
    items = max(2, (items or int(30 * events**0.5)) // _NICHE) * _NICHE
    names = rng.permutation(items)
    held, first_user = [], 0
    schema = pa.schema({"user_id": pa.int64(), "item_id": pa.int64(), "timestamp": pa.int64()})
    options = csv.WriteOptions(quoting_style="none", quoting_header="none")
    with csv.CSVWriter(str(path), schema, write_options=options) as writer:
        for start in range(0, events, _CHUNK):
            size = min(_CHUNK, events - start)
            lengths = np.minimum(1 + rng.pareto(2.0, 2 * size // mean + 10) * mean, longest).astype(int)
            user = np.repeat(np.arange(len(lengths)), lengths)[:size]
            # Most purchases fall in one of the user's two niches, and the rest anywhere.
            homes = _power_law(rng, items // _NICHE, (len(lengths), 2))
            at_home = homes[user, rng.integers(2, size=size)]
            niche = np.where(rng.random(size) < 0.7, at_home, _power_law(rng, items // _NICHE, size))
            item = names[niche * _NICHE + _power_law(rng, _NICHE, size)]
            time = _START + rng.integers(_SECONDS, size=size)
            rows = pa.table([user + first_user, item, time], schema=schema)
            hidden = _last_items(user, item, time) if test else np.zeros(size, bool)
            writer.write_table(rows.take(np.flatnonzero(~hidden)[np.argsort(time[~hidden])]))
            held.append(rows.filter(hidden).group_by(["user_id", "item_id"]).aggregate([]))
            first_user += len(lengths)
    if test:
        csv.write_csv(pa.concat_tables(held), str(test), options)
    return Path(path)


def titled_catalog(path: Path, items: int, seed: int = 0) -> Path:
    """A title of five words, a category and a brand for each item of a generated log."""
    rng = np.random.default_rng(seed)

    def drawn(name, count):
        return pa.array([f"{name}{number}" for number in range(count)]).take(_power_law(rng, count, items))

    titles = pc.binary_join_element_wise(*(drawn("word", 30_000) for _ in range(5)), " ")
    columns = {
        "item_id": np.arange(items),
        "title": titles,
        "category": drawn("c", 500),
        "brand": drawn("b", 5000),
    }
    csv.write_csv(pa.table(columns), str(path))
    return path


def _power_law(rng, count, size):
    weights = np.arange(3, count + 3) ** -0.8
    return rng.choice(count, size, p=weights / weights.sum())


def _last_items(user, item, time):
    order = np.lexsort((time, user))
    last = order[np.flatnonzero(np.diff(user[order], append=-1))]
    wanted = np.full(user.max() + 1, -1)
    wanted[user[last]] = item[last]
    hidden = (item == wanted[user]) & (user % 10 == 0)
    return hidden & (np.bincount(user, ~hidden)[user] > 0)
