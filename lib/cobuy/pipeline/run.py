"""A whole run, one of its stages, or a republish."""

import json
import logging
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from cobuy.config import Settings, differences
from cobuy.errors import CobuyError
from cobuy.ingest.inputs import locate
from cobuy.models import model_of
from cobuy.operate.writing import writing
from cobuy.pipeline import republish as republishing
from cobuy.pipeline import stages
from cobuy.pipeline.inputs import Inputs
from cobuy.pipeline.job import Job
from cobuy.publish.failures import input_verdict, record_failure
from cobuy.publish.stage import is_served, publish
from cobuy.query.render import printable
from cobuy.spark.share import sweep
from cobuy.spark.steps import step
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.location import Location, without_secrets
from cobuy.store.releases import served_work, set_aside
from cobuy.store.work import STAGES, Manifest, Work

log = logging.getLogger(__name__)

_LONG_STAGE = 60  # seconds. A shorter one leaves too little on the disk to be worth a collection.
# Commits to `events` that leave its rows as they are.
_MAINTENANCE = (
    "OPTIMIZE",
    "REORG",
    "VACUUM",
    "CLUSTER BY",
    "SET TBLPROPERTIES",
    "UNSET TBLPROPERTIES",
    "UPGRADE PROTOCOL",
)


def run(
    out: Location,
    settings: Settings,
    events: Sequence[str] = (),
    items: str | None = None,
    *,
    run_id: str | None = None,
    as_of: datetime | None = None,
    only: str | None = None,
    force: bool = False,
    verbose: bool = False,
) -> str:
    """Run every stage, or `only` one. Returns the run's id."""
    work, names = Work(out, run_id or _new_run_id()), [only] if only else STAGES
    model_of(settings).check()
    tests = [settings.evaluate.test] if settings.evaluate.test and settings.evaluate.enabled else []
    if "ingest" in names and not events and Table(out, "events").version() is None:
        raise CobuyError(f"{out} holds no events yet. Name a log with --events.")
    with writing(out, verbose, [*events, items, *tests]) as writer:
        job = Job(writer, work, Manifest(settings=settings, as_of=as_of))
        if "ingest" not in names:
            job.shared = _following(work, names[0], settings, as_of)
        with _recording_failure(job):
            if "ingest" in names:
                job.sources = locate(events, items, settings)
                locate(tests, None, settings)
                job.shared.standing_deny = Inputs.served(out, has_newer_catalog=bool(items)).standing_deny
            _run_stages(job, {name: stages.BY_NAME[name] for name in names if name != "publish"})
        if only == "publish" and not is_served(work):
            republishing.catch_up(job)
        if "publish" in names:
            _publish(job, force)
    return work.run_id


def republish(
    out: Location,
    settings_of: Callable[[Settings], Settings],
    items: str | None = None,
    *,
    force: bool = False,
    verbose: bool = False,
) -> str:
    """The served model under a newer catalog, and `settings_of` the served ones, as a new run. Returns its id."""
    runs.served(out)  # or else a mistyped OUT would be created
    with writing(out, verbose, [items]) as writer:
        served, settings = served_work(out), settings_of(Settings.model_validate(runs.served(out).settings))
        job = Job(writer, Work(out, _new_run_id()), republishing.shared_manifest(served, settings))
        with _recording_failure(job):
            job.sources = locate([], items, settings)
            _run_stages(job, republishing.stages_from(served))
        _publish(job, force)
    return job.work.run_id


def _run_stages(job: Job, by_name: Mapping[str, stages.Stage]) -> None:
    for name, stage in by_name.items():
        set_aside(job.work)
        with _progress(job, name) as seconds:
            outcome = stage(job, job.work.begin(name))
            job.writer.check()
            job.work.finish(
                name,
                job.shared.model_copy(
                    update=vars(outcome) | {"seconds": seconds(), "files": job.work.files(name)}
                ),
            )
        if seconds() > _LONG_STAGE:
            sweep(job.spark.sparkContext)
        for note in outcome.notes:
            log.info("  %s", printable(note))


def _publish(job: Job, force: bool) -> None:
    job.unload()
    with _progress(job, "publish"):
        publish(job.writer, job.work, force)


@contextmanager
def _progress(job: Job, name: str) -> Iterator[Callable[[], float]]:
    with step(job.spark, f"{job.work.run_id} {name}"):
        log.info("[%d/%d] %s", STAGES.index(name) + 1, len(STAGES), name)
        started = time.monotonic()
        yield lambda: round(time.monotonic() - started, 3)
        log.info("  done in %.1f s", time.monotonic() - started)


@contextmanager
def _recording_failure(job: Job) -> Iterator[None]:
    """A run that stops on its input or its settings says so in `runs`."""
    try:
        yield
    except CobuyError as error:
        row = runs.Run(
            run_id=job.work.run_id,
            as_of=job.as_of,
            settings=json.loads(without_secrets(job.settings.model_dump_json())),
            gates=[input_verdict(error)],
        )
        with suppress(Exception):  # the first error is the one to report
            record_failure(job.writer, row)
        raise


def _following(work: Work, stage: str, settings: Settings, as_of: datetime | None) -> Manifest:
    """The manifest of the stage before, if this stage may follow it."""
    previous = STAGES[STAGES.index(stage) - 1]
    if previous == "evaluate" and not settings.evaluate.enabled:
        previous = "recommend"
    manifest = work.manifest(previous)
    if manifest is None:
        raise CobuyError(
            f"Stage {previous} of run {work.run_id} has not finished in {work.out}. Run it first."
        )
    changed = differences(manifest.settings, settings) + (["--as-of"] if manifest.as_of != as_of else [])
    if changed:
        raise CobuyError(
            f"Stage {previous} of run {work.run_id} ran with another {changed[0]}. "
            "Give every stage of a run the same --config, --set and --as-of."
        )
    work.require_whole()
    commits = Table(work.out, "events").commits_since(manifest.events_version or 0)
    if any(not commit.get("operation", "").startswith(_MAINTENANCE) for commit in commits):
        raise CobuyError(f"The events changed after run {work.run_id} read them. Start it again from ingest.")
    return manifest


def _new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:4]}"
