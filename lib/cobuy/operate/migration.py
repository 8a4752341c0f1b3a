"""Bringing an OUT of format 1 to format 2. No table changes, and every step can be repeated.

In format 1 a release listed its files in the tables' folders, and OUT had one catalog. In format 2 a release is a
work folder, which holds its own catalog.
"""

import hashlib
from typing import Any

import pyarrow as pa
from pydantic_core import to_json

from cobuy.errors import CobuyError
from cobuy.publish.release import Switch, intent_file, tables_to_replace
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.erased import Erased, erased_file
from cobuy.store.location import Location
from cobuy.store.releases import Release, release_file, releases
from cobuy.store.work import GIVEN_CATALOG, Work, works
from cobuy.tables import CATALOG, FORMAT_VERSION, SCHEMAS


def is_outdated(out: Location) -> bool:
    return not _marker(out).exists()


def upgrade(out: Location) -> None:
    if not is_outdated(out):
        runs.refuse_newer(out, _marker(out).read_json()["format_version"])
        if not erased_file(out).exists():
            raise CobuyError(
                f"{erased_file(out)} is missing, which keeps erased users out. Restore it. "
                f"Or delete {_marker(out)}, and run `cobuy forget` again for all of them."
            )
        return
    Erased.load(out).save(out)  # from here on, its absence means a loss
    for run_id in releases(out):
        if "files" in (stored := release_file(out, run_id).read_json()):
            release = _as_folder(out, stored)
            release.save(out) if release else release_file(out, run_id).delete()
    if intent_file(out).exists() and (stored := intent_file(out).read_json())["format_version"] == 1:
        _upgrade_intent(out, stored)
    _hand_out_catalogs(out)
    for name in SCHEMAS:  # drafts of killed writers, which VACUUM takes for hidden files
        for file in Table(out, name).location.listing():
            if file.name.endswith(".tmp"):
                file.delete()
    _marker(out).write_json({"format_version": FORMAT_VERSION})


def _as_folder(out: Location, stored: dict[str, Any]) -> Release | None:
    """The release with all its tables in a work folder, unless their files were vacuumed."""
    release = Release(
        run_id=stored["run_id"], fingerprint=stored["fingerprint"], tables=list(stored["files"])
    )
    if not _is_execution(release.work(out), release.fingerprint):  # it was deleted, or its id ran again
        release.folder = f"released-{release.fingerprint[:16]}"
    work = release.work(out)
    for name, files in stored["files"].items():
        folder = work.folder("recommend") / name
        if name in work.staged() and work.staged()[name] != folder:
            continue
        origins = [out / name / file for file in files]
        if all(file.exists() for file in origins):
            folder.delete()
            (folder / "part-empty.parquet").write_parquet(SCHEMAS[name].empty_table())
            for file in origins:
                file.copy_to(folder / file.name)
        elif name not in work.staged():
            return None
    release.fingerprint = work.fingerprint() if release.folder is None else release.fingerprint
    return release


def _is_execution(work: Work, fingerprint: str) -> bool:
    """Format 1's fingerprint, which hashed the manifests as that cobuy spelled them."""
    files = [work.folder(stage) / "manifest.json" for stage in work.manifests()]
    kept = (
        {k: v for k, v in file.read_json().items() if k not in ("counts", "events_version")} for file in files
    )
    text = b"".join(map(to_json, kept))
    return hashlib.sha256(text).hexdigest() == fingerprint


def _upgrade_intent(out: Location, stored: dict[str, Any]) -> None:
    if release := _as_folder(out, stored["release"]):
        tables = tables_to_replace(out, release) + ["metrics"] * bool(stored["metrics"])
        switch = Switch(release=release, row=stored["row"], tables=tables, replaces=stored["replaces"])
        intent_file(out).write_json(switch.model_dump(mode="json"))
    else:
        intent_file(out).delete()


def _hand_out_catalogs(out: Location) -> None:
    """The served run gets the catalog that OUT remembered, and every other run the one that it was built on."""
    last, remembered = runs.last_good(runs.history(out)), out / "_ingest" / "catalog.parquet"
    served = releases(out).get(last.run_id) if last else None
    for work in works(out):
        own = work.folder("ingest") / "catalog.parquet"
        if own.exists() and not (served and served.work(out) == work):
            rows = own.read_parquet()
            items = rows.filter(rows["listed"])
        else:
            items = remembered.read_parquet() if remembered.exists() else CATALOG.empty_table()
            items = items.append_column("listed", pa.repeat(True, len(items)))
        (work.folder("ingest") / GIVEN_CATALOG).write_parquet(items)


def _marker(out: Location) -> Location:
    return out / "_state" / "format.json"
