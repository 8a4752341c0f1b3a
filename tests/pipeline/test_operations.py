"""Random sequences of a shop's operations, checked after each step against a plain model of OUT.

COBUY_STEPS and COBUY_SEED ask for a longer or another sequence.
"""

import os
import random
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import pytest

from cobuy.store import runs
from cobuy.store.location import Location
from commands import cobuy, read

START = datetime(2024, 3, 1, tzinfo=UTC)
ITEMS = [f"i{item}" for item in range(60)]
SETTINGS = ["--set=model.name=popular", "--set=evaluate.enabled=false", "--set=recommend.k=2"]


@dataclass(frozen=True)
class Served:
    run_id: str
    users: frozenset
    out_of_stock: frozenset
    denied: frozenset


class Shop:
    """Each operation acts on the real OUT, and on the model."""

    def __init__(self, folder, rng):
        self.folder, self.out, self.rng = folder, folder / "out", rng
        self.held = defaultdict(set)  # by file: (user, item, time)
        self.erased, self.serving, self.restorable, self.today = set(), [], {}, 0
        self.export_run()

    @property
    def served(self):
        return self.serving[-1]

    @property
    def events(self):
        return {event for events in self.held.values() for event in events if event[0] not in self.erased}

    def command(self, *words, code=0):
        assert cobuy(*words, "--out", self.out) == code

    def export(self):
        """New days and some earlier ones, under a new name or an old one. One variant corrects a line a day."""
        self.today += self.rng.randint(0, 1)
        days, variant = (
            range(max(0, self.today - self.rng.randint(0, 2)), self.today + 1),
            self.rng.randint(0, 1),
        )
        rows = {
            (
                f"shopper-{(3 * day + hour) % 40:02}",
                ITEMS[(day + hour + variant * (hour == 2)) % 60],
                START + timedelta(day, hours=hour),
            )
            for day in days
            for hour in range(5)
        }
        rows |= {
            ("regular", ITEMS[day % 60], START + timedelta(day, hours=hour))
            for day in days
            for hour in (-1, 5)
        }
        file = self.folder / self.rng.choice(["latest.csv", "latest.csv", f"{self.today}.csv"])
        file.write_text(
            "user_id,item_id,timestamp\n" + "".join(f"{u},{i},{t:%F %T}\n" for u, i, t in sorted(rows))
        )
        first, last = min(row[2] for row in rows), max(row[2] for row in rows)
        self.held[file] = {event for event in self.held[file] if not first <= event[2] <= last} | rows
        return file

    def catalog(self, items=ITEMS, stock_only=False):
        gone = frozenset(self.rng.sample(items, 2))
        rows = (f"{item},{item not in gone}" + f",Thing {item}" * (not stock_only) for item in items)
        (self.folder / "items.csv").write_text(
            "\n".join(["item_id,in_stock" + ",title" * (not stock_only), *rows])
        )
        return self.folder / "items.csv", gone

    def publish(self, served):
        served = replace(served, run_id=runs.served(Location.of(self.out)).run_id)
        self.serving.append(served)
        self.restorable[served.run_id] = served

    def export_run(self):
        before = self.served if self.serving else Served("", frozenset(), frozenset(), frozenset())
        words, gone = ["--events", self.export()], before.out_of_stock
        if not self.serving or self.rng.random() < 0.3:
            file, gone = self.catalog()
            words += ["--items", file]
        self.command("run", *words, *SETTINGS)
        self.publish(replace(before, users=frozenset(user for user, *_ in self.events), out_of_stock=gone))

    def failed_rerun(self):
        """The served id again, with new events and a catalog that is cut short."""
        words = [
            "--events",
            self.export(),
            "--items",
            self.catalog(ITEMS[:5])[0],
            "--run-id",
            self.served.run_id,
        ]
        self.command("run", *words, *SETTINGS, code=3)

    def bad_catalog(self):
        self.command("republish", "--items", self.catalog(ITEMS[:5])[0], code=3)

    def missing_export(self):
        self.command("run", "--events", self.folder / "missing.csv", *SETTINGS, code=2)

    def restock(self):
        items = self.rng.sample(ITEMS, 30)
        file, gone = self.catalog(items, stock_only=True)
        self.command("republish", "--items", file)
        self.publish(replace(self.served, out_of_stock=self.served.out_of_stock.difference(items) | gone))

    def deny(self):
        denied = frozenset(self.rng.sample(ITEMS, self.rng.randint(0, 2)))
        self.command("republish", "--set", f"rules.deny={','.join(denied)}")
        self.publish(replace(self.served, denied=denied))

    def rollback(self):
        target = self.rng.choice(self.serving[-5:])
        self.command("rollback", "--to", target.run_id, code=0 if target.run_id in self.restorable else 2)
        if target.run_id in self.restorable:
            self.serving.append(target)

    def forget(self):
        self.erased.add(user := f"shopper-{self.rng.randrange(40):02}")
        self.command("forget", user)

    def drop(self):
        if len(files := sorted(file for file, events in self.held.items() if events)) > 1:
            self.held[file := self.rng.choice(files)] = set()
            self.command("drop", file)

    def vacuum(self):
        self.command("vacuum", "--keep", keep := self.rng.randint(1, 3))
        kept = list(dict.fromkeys(served.run_id for served in reversed(self.serving)))[:keep]
        self.restorable = {run_id: each for run_id, each in self.restorable.items() if run_id in kept}

    def check(self):
        stored = [(row["user_id"], row["item_id"], row["timestamp"]) for row in read(self.out, "events")]
        assert sorted(stored) == sorted(self.events)
        served, rows = self.served, read(self.out, "recommendations")
        assert runs.served(Location.of(self.out)).run_id == served.run_id
        assert {(row["run_id"], row["user_id"]) for row in rows} == {
            (served.run_id, user) for user in served.users - self.erased
        }
        blocked = dict.fromkeys(served.out_of_stock, "out of stock") | dict.fromkeys(served.denied, "denied")
        assert {row["item_id"]: row["reason"] for row in read(self.out, "blocked_items")} == blocked
        assert not blocked.keys() & {row["item_id"] for row in rows}
        assert {row["title"] for row in read(self.out, "items")} == {f"Thing {item}" for item in ITEMS}


@pytest.mark.slow
def test_out_follows_the_model(spark, tmp_path):
    rng = random.Random(int(os.environ.get("COBUY_SEED", 0)))
    shop, steps = Shop(tmp_path, rng), int(os.environ.get("COBUY_STEPS", 26))
    deck = [
        shop.export_run,
        shop.failed_rerun,
        shop.bad_catalog,
        shop.missing_export,
        shop.restock,
        shop.deny,
    ]
    deck += [shop.export_run, shop.forget, shop.drop, *[shop.rollback, shop.vacuum] * 2]
    for step in range(steps):
        if step % len(deck) == 0:
            rng.shuffle(deck)
        print(f"step {step}: {deck[step % len(deck)].__name__}", flush=True)
        deck[step % len(deck)]()
        shop.check()
