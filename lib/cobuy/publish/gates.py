"""The checks that a run must pass before anything served changes. Each allows for noise."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from cobuy.publish import freshness, invariants
from cobuy.store.runs import Run
from cobuy.store.work import Manifest, Work
from cobuy.tables import FALLBACK

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# A loss smaller than this many users or items is no evidence of anything, nor is a test on fewer users.
_FEW = 50
# A healthy run strays by this many standard errors about once in a thousand.
_SIGMAS = 3


@dataclass(frozen=True)
class Verdict:
    name: str
    passed: bool
    detail: str


def judge(
    spark: "SparkSession | None",
    work: Work,
    manifest: Manifest,
    run: Run,
    last: Run | None,
    metrics: pa.Table,
    past_metrics: pa.Table,
) -> list[Verdict]:
    """A verdict from each gate that applies to this run."""
    limits = manifest.settings.gates
    faults = invariants.faults(spark, work, manifest.settings.recommend.k, run.counts.get("list_rows"))
    verdicts = [Verdict("lists", not faults, "; ".join(faults) or "every list is well formed")]
    days_file = work.folder("graph") / "days.parquet"
    if run.as_of and days_file.exists():
        days = {row["day"]: row["events"] for row in days_file.read_parquet().to_pylist()}
        verdicts.append(Verdict("freshness", *freshness.is_recent(days, run.as_of, limits)))
        verdicts.append(Verdict("volume", *freshness.is_complete(days, run.as_of, limits)))
    if last:
        verdicts += _collapse("users", "listed_users", run, last, limits.min_users)
        # Shorter lists hold fewer items, at worst in proportion.
        shortening = min(1, _k(run) / _k(last))
        verdicts += _collapse("coverage", "listed_items", run, last, limits.min_coverage * shortening)
    if ndcg := _ndcg(metrics, run):
        if baseline := _ndcg(metrics, run, FALLBACK):
            share = limits.min_accuracy_vs_popular
            verdicts.append(_accuracy("accuracy_vs_popular", ndcg, baseline, "popularity", share))
        if last and _same_test(run, last) and (before := _ndcg(past_metrics, last)):
            share = limits.min_accuracy_vs_last
            verdicts.append(_accuracy("accuracy_vs_last", ndcg, before, f"run {last.run_id}", share))
    return verdicts


def _collapse(name: str, count: str, run: Run, last: Run, share: float) -> Iterator[Verdict]:
    now, before = run.counts.get(count), last.counts.get(count)
    if now is not None and before is not None:
        passed = now >= share * before or before - now < _FEW
        what = count.replace("_", " ")
        detail = f"{now:,} {what}, against {before:,} in run {last.run_id}; the limit is {share:.0%} of that"
        yield Verdict(name, passed, detail)


def _ndcg(metrics: pa.Table, run: Run, model: str | None = None) -> tuple[float, float] | None:
    """The value and its standard error, if enough users were tested."""
    if run.counts.get("test_users", 0) < _FEW:
        return None
    wanted = (run.run_id, model or run.settings["model"]["name"], "ndcg")
    rows = [row for row in metrics.to_pylist() if (row["run_id"], row["model"], row["metric"]) == wanted]
    row = max(rows, key=lambda row: row["k"], default=None)
    return (row["value"], row["standard_error"] or 0.0) if row else None


def _accuracy(
    name: str, ours: tuple[float, float], theirs: tuple[float, float], rival: str, share: float
) -> Verdict:
    floor = share * theirs[0] - _SIGMAS * math.hypot(ours[1], share * theirs[1])
    detail = f"NDCG {ours[0]:.4f}, against {theirs[0]:.4f} for {rival}; the limit is {max(floor, 0):.4f}"
    return Verdict(name, ours[0] >= floor, detail)


def _same_test(run: Run, last: Run) -> bool:
    """Figures from another split, list length or exclusion rule cannot be compared."""
    tests = [(r.settings["evaluate"], _k(r), r.settings["recommend"]["exclude"]) for r in (run, last)]
    return tests[0] == tests[1]


def _k(run: Run) -> int:
    return int(run.settings["recommend"]["k"])
