"""Freeing the space of old runs."""

import time
from contextlib import suppress
from dataclasses import dataclass

from deltalake.exceptions import DeltaError

from cobuy.publish.release import release_file, releases
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.lease import Lease
from cobuy.store.location import Location
from cobuy.store.work import Work, works
from cobuy.tables import SCHEMAS

# Between two stages a run holds no lease, and only its age tells it from an abandoned one.
_ABANDONED_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Sweep:
    kept: list[str]
    work_folders: int
    table_files: int


def vacuum(lease: Lease, keep: int, dry_run: bool = False) -> Sweep:
    """Delete what is needed neither by the last `keep` runs served, nor by a run under way."""
    out, history = lease.out, runs.history(lease.out)
    kept: dict[str, runs.Run] = {}
    for run in reversed(history):
        if run.status != runs.FAILED and len(kept) < keep:
            kept.setdefault(run.run_id, run)
    others = [work for work in works(out) if work.run_id not in kept]
    under_way = [work for work in others if _is_under_way(work, history)]
    pinned = [(name, version) for run in kept.values() for name, version in run.versions.items()]
    pinned += [
        ("events", m.events_version)
        for w in under_way
        for m in w.manifests().values()
        if m.events_version is not None
    ]
    needed = {file for name, version in set(pinned) for file in _files_at(Table(out, name), version)}
    records = releases(out)
    for release in (records[name] for name in kept if name in records):
        needed |= {out / table / name for table, names in release.files.items() for name in names}
    tables = [table for name in SCHEMAS if (table := Table(out, name)).open()]
    needed |= {file for table in tables for file in table.files()}
    files = [file for table in tables for file in table.stored_files() if file not in needed]
    folders = [work.root for work in others if work not in under_way]
    if not dry_run:
        lease.check()
        # The records go first, so that no run is offered for rollback with half of its files.
        for doomed in (*(release_file(out, name) for name in records if name not in kept), *files, *folders):
            doomed.delete()
    return Sweep(list(kept), len(folders), len(files))


def _is_under_way(work: Work, history: list[runs.Run]) -> bool:
    """Whether the run was worked on lately, and since the last publish."""
    times = [info.mtime.timestamp() for info in work.root.listing(recursive=True).values() if info.is_file]
    last = runs.last_good(history)
    is_done = any(run.run_id == work.run_id and run.status != runs.FAILED for run in history)
    since = max(time.time() - _ABANDONED_SECONDS, last.finished_at.timestamp() if last else 0)
    return not is_done and max(times, default=0) > since


def _files_at(table: Table, version: int) -> list[Location]:
    with suppress(DeltaError):  # Delta has expired that part of its log
        return table.files(version)
    return []
