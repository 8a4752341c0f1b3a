"""Freeing the space of old runs. It needs neither a JVM nor room on the disk."""

import time
from dataclasses import dataclass

from cobuy.publish.release import pending
from cobuy.publish.writer import Writer
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.releases import release_file, releases
from cobuy.store.work import Work, works
from cobuy.tables import SCHEMAS

# Between two stages a run holds no lease, and only its age tells it from an abandoned one.
_ABANDONED_SECONDS = 24 * 3600
_GRACE_HOURS = 7 * 24  # Delta's own, for change files and for those of a write that has not committed


@dataclass(frozen=True)
class Sweep:
    kept: list[str]
    work_folders: int
    table_files: int


def vacuum(writer: Writer, keep: int, dry_run: bool = False) -> Sweep:
    """Delete what is needed neither by the last `keep` runs served, nor by a run under way."""
    out, history, records = writer.out, runs.history(writer.out), releases(writer.out)
    kept: dict[str, runs.Run] = {}
    for run in reversed(history):
        if run.status != runs.FAILED and len(kept) < keep:
            kept.setdefault(run.run_id, run)
    needed = [records[name] for name in kept if name in records] + (
        [s.release] if (s := pending(out)) else []
    )
    others = [work for work in works(out) if work not in [release.work(out) for release in needed]]
    released = [release.work(out) for release in records.values()]
    under_way = [work for work in others if work not in released and _is_under_way(work, history)]
    pinned = {(name, version) for run in kept.values() for name, version in run.versions.items()}
    manifests = [manifest for work in under_way for manifest in work.manifests().values()]
    pinned |= {("events", each.events_version) for each in manifests if each.events_version is not None}
    files = [
        file
        for table in SCHEMAS
        for file in Table(out, table).unused_files([v for name, v in pinned if name == table], _GRACE_HOURS)
    ]
    folders = [work.root for work in others if work not in under_way]
    if not dry_run:
        writer.check()
        # The records go first, so that no run is offered for rollback with half of its files.
        for doomed in (*(release_file(out, name) for name in records if name not in kept), *files, *folders):
            doomed.delete()
    return Sweep(list(kept), len(folders), len(files))


def _is_under_way(work: Work, history: list[runs.Run]) -> bool:
    """Whether the run was worked on lately, and since it or a later fit was published."""
    times = [info.mtime.timestamp() for info in work.root.listing(recursive=True).values() if info.is_file]
    manifests = [work.folder(stage) / "manifest.json" for stage in work.manifests()]
    worked = max([file.info().mtime.timestamp() for file in manifests] or times, default=0)
    # A republish or a rollback between a run's stages does not end that run.
    published = (run for run in history if run.status == runs.PUBLISHED)
    ended = [
        run.finished_at.timestamp() for run in published if run.run_id == work.run_id or not run.fitted_in
    ]
    return worked > max(time.time() - _ABANDONED_SECONDS, *ended, 0)
