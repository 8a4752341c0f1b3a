"""Ingest against a plain Spark read and Delta write, and one more day against that day alone.

    python benchmarks/ingest.py [--rows-per-day 100000] [--rounds 3]

Every figure is the best of its rounds. All but the last are from one warm session, without start-up time.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from cobuy.config import Settings
from cobuy.ingest.inputs import locate
from cobuy.ingest.stage import ingest
from cobuy.spark.session import session
from cobuy.spark.steps import step
from cobuy.store.location import Location

DAYS = 100
DAY_MS = 86_400_000
START_MS = 19_723 * DAY_MS
SCHEMA = "timestamp long, visitorid string, event string, itemid string, transactionid string"


def day_of_events(day: int, rows: int, late_share: float = 0) -> pa.Table:
    """Rows in Retail Rocket's layout. Late ones are spread over all the days before."""
    random = np.random.default_rng(day)
    days = day - (random.random(rows) < late_share) * random.integers(1, DAYS, rows)
    event = random.choice(3, rows, p=[0.8, 0.12, 0.08])
    return pa.table(
        {
            "timestamp": np.sort(START_MS + days * DAY_MS + random.integers(DAY_MS, size=rows)),
            "visitorid": (1_000_000 * random.random(rows) ** 2).astype(int),
            "event": pa.array(["view", "addtocart", "transaction"]).take(event),
            "itemid": (100_000 * random.random(rows) ** 3).astype(int),
            "transactionid": pa.array(day * rows + np.arange(rows), mask=event != 2),
        }
    )


def save(events: pa.Table, file: Path) -> Path:
    file.parent.mkdir(exist_ok=True)
    pyarrow.csv.write_csv(events, file, pyarrow.csv.WriteOptions(quoting_style="none"))
    return file


def main(folder: Path, rows: int, rounds: int) -> None:
    days = [day_of_events(day, rows) for day in range(DAYS)]
    whole = save(pa.concat_tables(days), folder / "whole.csv")
    files = [save(events, folder / "days" / f"{day:03}.csv") for day, events in enumerate(days)]
    del days
    out, history, settings = folder / "out", folder / "history", Settings()

    def best(job: Callable[[], object], start_from: Path | None = None) -> float:
        seconds = []
        for _ in range(rounds):
            shutil.rmtree(out, ignore_errors=True)
            if start_from:
                shutil.copytree(start_from, out)
            started = time.perf_counter()
            job()
            seconds.append(time.perf_counter() - started)
        return min(seconds)

    with session() as spark:

        def cobuy(path: Path, target: Path = out) -> None:
            with step(spark, "ingest"):
                ingest(
                    spark,
                    Location.of(target),
                    locate([str(path)], None, settings).events,
                    settings,
                    lambda: None,
                )

        def plain(path: Path) -> None:
            spark.read.csv(str(path), SCHEMA, header=True).write.format("delta").save(str(out))

        plain(files[0])
        cobuy(folder / "days", history)
        compare(
            f"{DAYS * rows:,} rows", best(lambda: cobuy(whole)), "plain Spark", best(lambda: plain(whole))
        )
        for label, late_share in (("one more day", 0.0), ("one more day, 1% late", 0.01)):
            day = save(day_of_events(DAYS, rows, late_share), folder / "days" / f"{DAYS}.csv")
            added = best(lambda: cobuy(folder / "days"), history)
            compare(label, added, "that day alone", best(lambda day=day: cobuy(day)))

    def command(path: Path) -> None:
        arguments = ["ingest", "--events", str(path), "--out", str(out), "--run-id", "benchmark"]
        subprocess.run([sys.executable, "-m", "cobuy", *arguments], check=True, capture_output=True)

    added = best(lambda: command(folder / "days"), history)
    compare("the same, as a whole command", added, "that day alone", best(lambda: command(day)))


def compare(label: str, seconds: float, other: str, other_seconds: float) -> None:
    print(
        f"{label}: {seconds:.2f} s; {other}: {other_seconds:.2f} s; {seconds / other_seconds:.2f}x",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows-per-day", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), args.rows_per_day, args.rounds)
