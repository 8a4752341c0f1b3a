"""Erasing users from every file under OUT.

A file is never edited, since tables and work folders share files by hard links. A copy without the users
replaces it. Their hashes are stored first, and every later step can be repeated from those alone.
"""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import cache

import pyarrow as pa

from cobuy.operate.scrub import copy_without, holds, user_vertices
from cobuy.publish.release import releases
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.erased import Erased
from cobuy.store.lease import Lease
from cobuy.store.location import Location
from cobuy.store.work import STAGES, Work, works
from cobuy.tables import SCHEMAS

log = logging.getLogger(__name__)

# Edges name a user by number, so they go first, while `vertices` still says which.
_TABLES = (
    "edges",
    *(name for name, schema in SCHEMAS.items() if {"user_id", "key", "raw"} & set(schema.names)),
)


def forget(lease: Lease, ids: Collection[str]) -> Counter[str]:
    """Erase users for good. Returns how many rows each table's current version lost."""
    lease.check()
    _intent(lease.out).write_json({"events_version": Table(lease.out, "events").version()})
    Erased.load(lease.out).adding(ids).save(lease.out)
    return _erase(lease, Erased.of(ids))


def resume(lease: Lease) -> None:
    if _intent(lease.out).exists():
        log.info("Finishing an interrupted erasure")
        _erase(lease, Erased.load(lease.out))


def _erase(lease: Lease, erased: Erased) -> Counter[str]:
    out = lease.out
    tables = [table for name in _TABLES if (table := Table(out, name)).open()]
    lost = Counter({table.name: _rewrite_table(lease, table, erased) for table in tables})
    _name_new_versions(lease)
    # Only now is nothing left that leads a reader to the old files.
    for table in tables:
        lease.check()
        _delete_old_files(table, erased)
    events_before = _intent(out).read_json()["events_version"]
    for work in works(out):
        lease.check()
        _rewrite_work(work, erased, events_before)
    _intent(out).delete()
    return +lost


def _rewrite_table(lease: Lease, table: Table, erased: Erased) -> int:
    """Replace the files of the current version, and of each run that can be rolled back to."""
    vertices = Table(table.out, "vertices")
    lost: dict[Location, int] = {}

    @cache
    def cleaned(file: Location, numbers: tuple[int, ...]) -> Location:
        if not holds(file, erased, numbers):
            return file
        copy = table.new_file()
        lost[file] = copy_without(file, copy, erased, numbers)
        return copy

    def clean(files: list[Location], vertex_files: list[Location]) -> list[Location]:
        numbers = user_vertices(vertex_files, erased) if table.name == "edges" else ()
        return [cleaned(file, numbers) for file in files]

    for release in releases(table.out).values():
        files = [table.location / name for name in release.files.get(table.name, [])]
        vertex_files = [vertices.location / name for name in release.files.get("vertices", [])]
        if files and all(file.exists() for file in files + vertex_files):
            release.files[table.name] = [file.name for file in clean(files, vertex_files)]
            release.save(table.out)
    current = table.files()
    replacements = clean(current, vertices.files())
    lease.check()
    table.replace(replacements)
    return sum(lost.get(file, 0) for file in current)


def _name_new_versions(lease: Lease) -> None:
    history = runs.history(lease.out)
    if row := runs.last_good(history):
        latest = {name: Table(lease.out, name).version() or 0 for name in row.versions if name in _TABLES}
        history[history.index(row)] = replace(row, versions=row.versions | latest)
        lease.check()
        runs.write_history(lease.out, history)


def _delete_old_files(table: Table, erased: Erased) -> None:
    needed = {file.name for file in table.files()}
    needed |= {name for release in releases(table.out).values() for name in release.files.get(table.name, [])}
    for file in table.stored_files():
        # No one can tell any more whose edges an old file holds.
        if file.name not in needed and (table.name == "edges" or _may_hold(file, erased)):
            file.delete()


def _may_hold(file: Location, erased: Erased) -> bool:
    try:
        return holds(file, erased)
    except (pa.ArrowInvalid, OSError):  # half written by a killed run
        return True


def _rewrite_work(work: Work, erased: Erased, events_before: int | None) -> None:
    manifests = work.manifests()
    if "graph" not in manifests and all(m.events_version != events_before for m in manifests.values()):
        work.root.delete()  # the version of `events` that it would read may be gone
        return
    finished = {work.folder(stage) for stage in STAGES if stage in manifests}
    for folder in set(work.root.listing()) - finished:
        folder.delete()
    files = [file for file, info in work.root.listing(recursive=True).items() if info.is_file]
    for file in sorted(files, key=lambda file: file.parent.name != "edges"):
        if file.name.endswith(".tmp") or "/_temporary/" in file.uri.removeprefix(work.root.uri):
            file.delete()
        elif file.name.endswith(".parquet"):
            _rewrite_work_file(file, erased)
    events_now = Table(work.out, "events").version()
    for stage, manifest in manifests.items():
        if manifest.events_version == events_before:
            manifest.events_version = events_now
        if "list_rows" in manifest.counts:  # which the gates compare with the files
            lists = work.staged().get("recommendations", [])
            manifest.counts["list_rows"] = sum(file.parquet_metadata().num_rows for file in lists)
        work.finish(stage, manifest)


def _rewrite_work_file(file: Location, erased: Erased) -> None:
    is_edges = file.parent.name == "edges"
    numbers = user_vertices((file.parent.parent / "vertices").parquet_files(), erased) if is_edges else ()
    if holds(file, erased, numbers):
        (file.parent / f".{file.name}.crc").delete()  # Hadoop would refuse the new file by the old checksum
        copy_without(file, file, erased, numbers)


def _intent(out: Location) -> Location:
    return out / "_state" / "erasing.json"
