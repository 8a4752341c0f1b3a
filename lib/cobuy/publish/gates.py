"""The checks that a run must pass before anything served changes. Each allows for noise."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
from pyspark.sql import SparkSession

from cobuy.config.production import GateSettings
from cobuy.publish import freshness, invariants
from cobuy.spark import arrow
from cobuy.store.delta import Table
from cobuy.store.frames import read_table
from cobuy.store.runs import Run, last_good
from cobuy.store.staging import read_rows
from cobuy.store.work import Work
from cobuy.tables import FALLBACK, FREQUENT

# A loss smaller than this many users or items is no evidence of anything, nor is a test on fewer users.
_FEW = 50
# A healthy run strays by this many standard errors about once in a thousand.
_SIGMAS = 3
_BASELINES = {FALLBACK: "recent best sellers", FREQUENT: "customers' own most frequent items"}


@dataclass(frozen=True)
class Verdict:
    name: str
    passed: bool
    detail: str


def judge(spark: SparkSession, work: Work, run: Run, history: list[Run]) -> list[Verdict]:
    """A verdict from each gate that applies to this run."""
    limits, last = GateSettings.model_validate(run.settings["gates"]), last_good(history)
    faults = invariants.faults(spark, work, _k(run), run.counts.get("list_rows"))
    verdicts = [Verdict("lists", not faults, "; ".join(faults) or "every list is well formed")]
    days_file = work.folder("graph") / "days.parquet"
    if run.as_of and days_file.exists():
        days = {row["day"]: row["events"] for row in days_file.read_parquet().to_pylist()}
        verdicts.append(Verdict("freshness", *freshness.is_recent(days, run.as_of, limits)))
        verdicts.append(Verdict("volume", *freshness.is_complete(days, run.as_of, limits)))
    if last:
        verdicts += _backfill(run, last)
        verdicts += _catalog(run, last, limits.min_catalog)
        verdicts += _collapse("users", "listed_users", run, last, limits.min_users)
        # Shorter lists hold fewer items, at worst in proportion.
        shortening = min(1, _k(run) / _k(last))
        verdicts += _collapse("coverage", "listed_items", run, last, limits.min_coverage * shortening)
    staged = work.staged()
    if "metrics" in staged and not run.fitted_in:  # a republish serves a model that has been judged
        metrics = read_rows(staged["metrics"])
        verdicts += _accuracies(spark, work, run, metrics, _last_fitted(history), limits)
    return verdicts


def _backfill(run: Run, last: Run) -> Iterator[Verdict]:
    if run.as_of:
        newest = last.counts.get("last_event_at")
        served = last.as_of or (newest and datetime.fromtimestamp(newest + 1, UTC))
        if served:
            detail = (
                f"this run is as of {run.as_of:%F %R}, and run {last.run_id} has events up to {served:%F %R}"
            )
            yield Verdict("backfill", run.as_of >= served, detail)


def _catalog(run: Run, last: Run, share: float) -> list[Verdict]:
    """The first count that collapsed or, if none did, the first that there is."""
    counts = ("catalog_items", "items_with_titles", "items_with_stock", "items_with_features")
    verdicts = [
        v for count in counts if last.counts.get(count) for v in _collapse("catalog", count, run, last, share)
    ]
    return sorted(verdicts, key=lambda verdict: verdict.passed)[:1]


def _last_fitted(history: list[Run]) -> Run | None:
    """The run in which the served model was evaluated."""
    last = last_good(history)
    origin = (run for run in history if last and run.run_id == last.fitted_in)
    return last_good(origin) or last


def _accuracies(
    spark: SparkSession, work: Work, run: Run, metrics: pa.Table, last: Run | None, limits: GateSettings
) -> Iterator[Verdict]:
    if not (ndcg := _ndcg(metrics, run)):
        return
    baselines = [(found, words) for name, words in _BASELINES.items() if (found := _ndcg(metrics, run, name))]
    if baselines:
        yield _accuracy("accuracy_vs_popular", ndcg, *max(baselines), limits.min_accuracy_vs_popular)
    past = Table(work.out, "metrics")
    if (
        last
        and _same_test(run, last)
        and past.open()
        and (before := _ndcg(arrow.collect(read_table(spark, past), past.schema), last))
    ):
        yield _accuracy("accuracy_vs_last", ndcg, before, f"run {last.run_id}", limits.min_accuracy_vs_last)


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
