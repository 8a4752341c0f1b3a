"""What a run takes from the lists that are being served: scores to hold steady, and how those lists did."""

import logging
from collections.abc import Callable
from typing import TypeVar

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from cobuy.config import Settings, differences
from cobuy.errors import CobuyError
from cobuy.evaluate.live import live_metrics
from cobuy.evaluate.metrics import Metric
from cobuy.graph.log import Log
from cobuy.ingest.cleaning.times import SECOND
from cobuy.models.model import Matrices
from cobuy.pipeline.job import Job
from cobuy.recommend.recommender import Recommender
from cobuy.recommend.steady import SERVED, idle_users_scores
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.frames import read_table

T = TypeVar("T")
log = logging.getLogger(__name__)

# After a change to one of these, the served scores say nothing of today's.
_SHAPING = ("graph.", "model.", "similarity.", "gnn.", "recommend.exclude", "rules.boost", "rules.variety")


def served_scores(job: Job, fitted: Recommender) -> Matrices:
    """The matrix that steadies a blend's lists, if this run follows the served one."""
    settings, end = job.settings, job.graph.metadata.end
    if not (end and fitted.blend and settings.recommend.steadiness) or settings.rules.variety:
        return {}

    def scores(run: runs.Run) -> Matrices:
        seconds = end // SECOND - run.counts["last_event_at"]
        changed = differences(Settings.model_validate(run.settings), settings)
        if seconds < 0 or any(key.startswith(_SHAPING) for key in changed):
            return {}
        matrix = idle_users_scores(
            job.graph, _table(job, run, "recommendations"), seconds, fitted.main
        ).persist()
        matrix.blocks.compute()  # so that a damaged file shows here
        return {SERVED: matrix}

    return _from_served(job, scores) or {}


def served_metrics(job: Job, events: Log) -> list[Metric]:
    def metrics(run: runs.Run) -> list[Metric]:
        since = (run.counts["last_event_at"] + 1) * SECOND
        if (events.survey.end or 0) < since:
            return []
        lists, items = (_table(job, run, name) for name in ("recommendations", "items"))
        then = Settings.model_validate(run.settings).recommend
        return live_metrics(events, since, lists, items, then, job.settings.evaluate.max_users)

    return _from_served(job, metrics) or []


def _from_served(job: Job, take: Callable[[runs.Run], T]) -> T | None:
    """A new run is the remedy for a lost or damaged table, so it goes on without one."""
    run = runs.last_good(runs.history(job.work.out))
    if not (run and run.counts.get("list_rows") and "last_event_at" in run.counts):
        return None
    try:
        return take(run)
    except (CobuyError, Py4JJavaError, PySparkException):
        log.warning("  The lists of run %s cannot be read, so this run goes on without them.", run.run_id)
        return None


def _table(job: Job, run: runs.Run, name: str) -> DataFrame:
    return read_table(job.spark, Table(job.work.out, name), run.versions.get(name))
