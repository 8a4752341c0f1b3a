"""Switching many tables from one run's files to another's, so that a crash at any point can be finished.

The new files are put in place first, where no reader sees them. Then the switch is written down, each table
is committed, and the `runs` row comes last. Every step can be repeated.
"""

import logging
from dataclasses import replace

from pydantic import BaseModel

from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.lease import Lease
from cobuy.store.location import Location
from cobuy.tables import FORMAT_VERSION, SCHEMAS

log = logging.getLogger(__name__)

# These accumulate across runs. Every other table is replaced by each run.
INGESTED = ("events", "rejects")
SERVED = tuple(name for name in SCHEMAS if name not in (*INGESTED, "metrics", "runs"))


class Release(BaseModel):
    """The data files of one run's served tables. Unlike a Delta version, it outlives an erasure."""

    run_id: str
    fingerprint: str  # tells one execution of a run id from another
    files: dict[str, list[str]]  # by table, the names within its folder

    def save(self, out: Location) -> None:
        release_file(out, self.run_id).write_json(self.model_dump())


class Switch(BaseModel):
    release: Release
    row: runs.Run
    replaces: list[int] = []  # the sequence numbers of rows in `runs` that this one supersedes
    metrics: str | None = None  # the new file of `metrics`
    format_version: int = FORMAT_VERSION


def release_file(out: Location, run_id: str) -> Location:
    return out / "_state" / "releases" / f"{run_id}.json"


def releases(out: Location) -> dict[str, Release]:
    """The runs that can be rolled back to."""
    files = (file for file in (out / "_state" / "releases").listing() if file.name.endswith(".json"))
    return {found.run_id: found for found in (Release.model_validate(file.read_json()) for file in files)}


def release_of(out: Location, run_id: str) -> Release | None:
    file = release_file(out, run_id)
    return Release.model_validate(file.read_json()) if file.exists() else None


def carry_out(lease: Lease, switch: Switch) -> None:
    lease.check()
    _intent(lease.out).write_json(switch.model_dump(mode="json"))
    _apply(lease, switch)


def pending(out: Location) -> Switch | None:
    if not _intent(out).exists():
        return None
    stored = _intent(out).read_json()
    runs.refuse_newer(out, stored["format_version"])
    return Switch.model_validate(stored)


def resume(lease: Lease) -> None:
    if switch := pending(lease.out):
        log.info("Finishing the interrupted publish of run %s", switch.row.run_id)
        _apply(lease, switch)


def _apply(lease: Lease, switch: Switch) -> None:
    out, files = lease.out, switch.release.files
    versions = {name: version for name, version in switch.row.versions.items() if name not in SERVED}
    targets = files | ({"metrics": [switch.metrics]} if switch.metrics else {})
    # A table that this run lacks is emptied, so that an earlier run's rows cannot pass for new.
    present = {folder.name for folder in out.listing()}
    dropped = [name for name in SERVED if name in present - set(files) and Table(out, name).open()]
    for name in [*targets, *dropped]:
        table = Table(out, name)
        lease.check()
        version = table.replace([table.location / file for file in targets.get(name, [])])
        if name in targets:
            versions[name] = version
    switch.release.save(out)
    superseded = {*switch.replaces, switch.row.sequence}
    others = [run for run in runs.history(out) if run.sequence not in superseded]
    lease.check()
    runs.write_history(out, [*others, replace(switch.row, versions=versions)])
    _intent(out).delete()


def _intent(out: Location) -> Location:
    return out / "_state" / "publishing.json"
