"""What a run takes over from the lists that are being served."""

from cobuy.config import Settings, differences
from cobuy.ingest.cleaning.times import SECOND
from cobuy.models.model import Matrices
from cobuy.pipeline.job import Job
from cobuy.recommend.recommender import Recommender
from cobuy.recommend.steady import SERVED, idle_users_scores
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.frames import read_table

# After a change to one of these, the served scores say nothing of today's.
_SHAPING = ("graph.", "model.", "similarity.", "gnn.", "recommend.exclude", "rules.boost", "rules.variety")


def served_scores(job: Job, fitted: Recommender) -> Matrices:
    """The matrix that steadies a blend's lists, if this run follows the served one."""
    settings, end, out = job.settings, job.graph.metadata.end, job.work.out
    run = runs.last_good(runs.history(out))
    if not (run and end and fitted.blend and settings.recommend.steadiness) or settings.rules.variety:
        return {}
    before, seconds = (
        Settings.model_validate(run.settings),
        end // SECOND - run.counts.get("last_event_at", end),
    )
    if seconds < 0 or any(key.startswith(_SHAPING) for key in differences(before, settings)):
        return {}
    lists = read_table(job.spark, Table(out, "recommendations"), run.versions["recommendations"])
    return {SERVED: idle_users_scores(job.graph, lists, seconds, fitted.main)}
