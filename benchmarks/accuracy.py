"""The accuracy table: `cobuy run` on each suite's training file, scored on its test file by an outside script."""

import argparse
import tempfile
from pathlib import Path

from measure import cobuy_run, measure, print_header, print_row, score

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "suites", nargs="+", type=Path, help="folders with train.csv.gz, test.csv.gz and maybe items.csv.gz"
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
            settings, catalog = ["recommend.exclude=seen", *args.set], items if items.exists() else None
            cost = measure([*cobuy_run(suite / "train.csv.gz", out, *settings, items=catalog), *chosen])
            found = score(args.scorer, suite, Path(out), 10 if suite.name == "ml-100k" else 20)
        cells.append(f"{found['recall']:.4f} / {found['ndcg']:.4f} ({cost.seconds:.0f} s)")
    print_row(model, *cells)
