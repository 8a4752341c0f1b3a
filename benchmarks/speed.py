"""cobuy and its peers side by side, each a whole process from the file to the lists, in its own environment."""

import argparse
import gzip
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from logs import SHAPES, generate
from matplotlib.figure import Figure
from measure import COBUY, cobuy_run, measure, print_header, print_row, score

OURS = {
    "item": ["model.name=item", "evaluate.enabled=false"],
    "item_grid": ["model.name=item", "evaluate.enabled=false", "engine.plan=grid"],
    "hybrid": ["evaluate.enabled=false"],
    "hybrid_evaluated": [],
}
PEERS = {
    path.stem: path
    for path in sorted(Path(__file__).with_name("peers").glob("*.py"))
    if path.stem != "spark_setup"
}


def command(system, events, out):
    if system == "demo":
        return [*COBUY, "demo"]
    if system in OURS:
        return cobuy_run(events, out, *OURS[system])
    subprocess.run(["uv", "sync", "--quiet", "--compile-bytecode", "--script", PEERS[system]], check=True)
    python = subprocess.check_output(["uv", "python", "find", "--script", PEERS[system]], text=True).strip()
    return [python, PEERS[system], events, out]


def prepare(name, scratch):
    """A suite's folder and its training file. `1m-short-5000` is a generated log: a million events, 5,000 items."""
    if not (found := re.fullmatch(rf"([\d.]+)m-({'|'.join(SHAPES)})(?:-(\d+))?", name)):
        return Path(name), Path(name) / "train.csv.gz"
    size, shape, items = found.groups(default="0")
    suite = scratch / name
    suite.mkdir()
    generate(suite / "train.csv", int(float(size) * 1e6), shape, test=suite / "test.csv", items=int(items))
    (suite / "test.csv.gz").write_bytes(gzip.compress((suite / "test.csv").read_bytes()))
    return suite, suite / "train.csv"


def plot(results, path):
    figure = Figure(
        figsize=(7, 0.6 + 0.32 * sum(map(len, results.values())) + 0.5 * len(results)), layout="constrained"
    )
    heights = [len(costs) for costs in results.values()]
    for [axes], (name, costs) in zip(
        figure.subplots(len(results), squeeze=False, height_ratios=heights), results.items(), strict=True
    ):
        colors = ["#bbbbbb" if system in PEERS else "#1f6fb2" for system in costs]
        labels = [system if system in PEERS else f"cobuy {system}" for system in costs]
        bars = axes.barh(labels, [cost.seconds for cost in costs.values()], color=colors)
        axes.bar_label(
            bars, [f" {'over ' if cost.capped else ''}{cost.seconds:.0f} s" for cost in costs.values()]
        )
        axes.set(title=name, xticks=[], xmargin=0.15, frame_on=False)
        axes.invert_yaxis()
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "inputs", nargs="+", help="suite folders, or generated logs such as 1m-short and 10m-long"
    )
    parser.add_argument("--scorer", type=Path, help="takes SUITE TABLE K, and prints JSON")
    parser.add_argument(
        "--systems",
        nargs="+",
        choices=[*OURS, "demo", *PEERS],
        default=["item", "hybrid", *PEERS],
    )
    parser.add_argument("--cap", type=float, default=3600, help="seconds after which a system is stopped")
    parser.add_argument("--heap", default="4g", help="every JVM's heap")
    parser.add_argument("--plot", type=Path, help="a PNG file to write")
    args = parser.parse_args()

    results = {}
    print_header(
        "input", "system", "seconds", "peak GiB", "shuffled GiB", "peak scratch GiB", "recall / NDCG at 20"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.inputs:
            (suite, events), out = prepare(name, Path(scratch)), Path(scratch, "out")
            for system in args.systems:
                cost = measure(command(system, events, out), args.cap, env={"SPARK_DRIVER_MEMORY": args.heap})
                found = (
                    score(args.scorer, suite, out / "recommendations")
                    if args.scorer and out.exists() and not cost.capped
                    else None
                )
                seconds = (
                    f"stopped at {cost.seconds:.0f} ({cost.capped})" if cost.capped else f"{cost.seconds:.1f}"
                )
                accuracy = f"{found['recall']:.4f} / {found['ndcg']:.4f}" if found else ""
                sizes = f"{cost.memory_gib:.1f}", f"{cost.shuffle_gib:.2f}", f"{cost.disk_gib:.2f}"
                print_row(suite.name, system, seconds, *sizes, accuracy)
                results.setdefault(suite.name, {})[system] = cost
                shutil.rmtree(out, ignore_errors=True)
    if args.plot:
        plot(results, args.plot)


if __name__ == "__main__":
    main()
