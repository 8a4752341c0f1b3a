"""The accuracy table: `cobuy run` on each suite's training file, scored on its test file by an outside script."""

import argparse
import tempfile
from pathlib import Path

from measure import COBUY, cobuy_run, measure, print_header, print_row, score

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "suites", nargs="+", type=Path, help="folders with train.csv.gz, test.csv.gz and maybe items and sessions"
)
parser.add_argument("--scorer", type=Path, required=True, help="takes SUITE TABLE K, and prints JSON")
parser.add_argument("--models", nargs="+", default=["hybrid"], help="model names, or TOML files of settings")
parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
args = parser.parse_args()

print_header("model", *(suite.name for suite in args.suites))
for model in args.models:
    cells = []
    for suite in args.suites:
        with tempfile.TemporaryDirectory() as out:
            items = suite / "items.csv.gz"
            chosen = ["--config", model] if model.endswith(".toml") else ["--set", f"model.name={model}"]
            sessions, table = suite / "sessions.csv.gz", "recommendations"
            asks_repeats = suite.name.endswith("-next") or sessions.exists()
            settings = [f"recommend.exclude={'none' if asks_repeats else 'seen'}", *args.set]
            catalog = items if items.exists() else None
            cost = measure([*cobuy_run(suite / "train.csv.gz", out, *settings, items=catalog), *chosen])
            if sessions.exists():
                measure(
                    [
                        *COBUY,
                        "score",
                        "--events",
                        sessions,
                        "--out",
                        out,
                        "--to",
                        Path(out, table := "scored"),
                    ]
                )
            found = score(args.scorer, suite, Path(out, table), 10 if suite.name == "ml-100k" else 20)
        second = "mrr" if sessions.exists() else "ndcg"
        cells.append(f"{found['recall']:.4f} / {found[second]:.4f} ({cost.seconds:.0f} s)")
    print_row(model, *cells)
