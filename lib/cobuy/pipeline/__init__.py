"""The stages in order. Each reads what the ones before it left in the run's work folder, and adds its own."""

import logging
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from cobuy import ingest
from cobuy.config import Settings, differences
from cobuy.errors import CobuyError
from cobuy.graph.storage import warm_up
from cobuy.models import check_model
from cobuy.operate.writer import writing
from cobuy.pipeline import stages
from cobuy.pipeline.job import Job, Outcome
from cobuy.publish import publish
from cobuy.query.render import printable
from cobuy.spark.session import session
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.location import Location
from cobuy.store.work import STAGES, Manifest, Work

log = logging.getLogger(__name__)

# What can change without fitting again.
_REPUBLISHABLE = (
    "rules.",
    "recommend.",
    "gates.",
    "publish.",
    "catalog.",
    "engine.",
    "similarity.min_cooccurrences",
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
    check_model(settings)
    sources = ingest.locate(events, items, settings) if "ingest" in names else None
    if settings.evaluate.test and settings.evaluate.enabled and sources:
        ingest.locate([settings.evaluate.test], None, settings)
    if sources and not events and Table(out, "events").version() is None:
        raise CobuyError(f"{out} holds no events yet. Name a log with --events.")
    with writing(out) as lease:
        version = None if sources else _events_version(work, names[0], settings, as_of)
        with session(verbose, [out, *events, items]) as spark:
            job = Job(spark, work, lease, settings, as_of, version, sources)
            if not only:
                warm_up(spark)
            for name in names:
                if name == "publish":
                    _publish(job, force)
                else:
                    _stage(job, name, stages.BY_NAME[name])
    return work.run_id


def republish(
    out: Location, settings: Settings, items: str | None = None, *, force: bool = False, verbose: bool = False
) -> str:
    """The served run's graph and model under new rules or a new catalog, as a new run. Returns its id."""
    sources = ingest.locate([], items, settings)
    with writing(out) as lease:
        served = Work(out, runs.served(out).run_id)
        before = served.manifest("similarity")
        if before is None:
            raise CobuyError(
                f"The work folder of run {served.run_id} is gone, so it takes a new `cobuy run`."
            )
        if fixed := [
            key for key in differences(before.settings, settings) if not key.startswith(_REPUBLISHABLE)
        ]:
            raise CobuyError(
                f"republish does not fit again, so it cannot change {fixed[0]}. Use `cobuy run`."
            )
        with session(verbose, [out, items]) as spark:
            job = Job(
                spark, Work(out, _new_run_id()), lease, settings, before.as_of, before.events_version, None
            )
            catalog = ingest.load_catalog(spark, out, sources, settings)
            _stage(job, "graph", lambda job, folder: stages.copy_graph(job, folder, served, catalog))
            _stage(job, "similarity", lambda job, folder: stages.copy_similarity(job, folder, served))
            _stage(job, "recommend", stages.recommend)
            _publish(job, force)
    return job.work.run_id


def _stage(job: Job, name: str, stage: Callable[[Job, Location], Outcome]) -> None:
    with _progress(name) as seconds:
        outcome = stage(job, job.work.begin(name))
        job.lease.check()
        manifest = Manifest(
            settings=job.settings,
            as_of=job.as_of,
            events_version=job.events_version,
            seconds=seconds(),
            **vars(outcome),
        )
        job.work.finish(name, manifest)
    for note in outcome.notes:
        log.info("  %s", printable(note))


def _publish(job: Job, force: bool) -> None:
    with _progress("publish"):
        publish(job.spark, job.work, job.lease, force)


@contextmanager
def _progress(name: str) -> Iterator[Callable[[], float]]:
    log.info("[%d/%d] %s", STAGES.index(name) + 1, len(STAGES), name)
    started = time.monotonic()
    yield lambda: round(time.monotonic() - started, 3)
    log.info("  done in %.1f s", time.monotonic() - started)


def _events_version(work: Work, stage: str, settings: Settings, as_of: datetime | None) -> int | None:
    """The version that the stage before ran on, if this stage may follow it."""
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
    if manifest.events_version != Table(work.out, "events").version():
        raise CobuyError(f"The events changed after run {work.run_id} read them. Start it again from ingest.")
    return manifest.events_version


def _new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:4]}"
