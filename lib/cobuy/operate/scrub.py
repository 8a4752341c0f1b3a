"""Taking erased users out of a work folder.

A file is never edited, since runs share files by hard links. A copy without the users replaces it.
"""

from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from cobuy.store.delta import Table
from cobuy.store.erased import Erased
from cobuy.store.location import Location
from cobuy.store.work import Work
from cobuy.tables import USER, USER_KIND

_IDS = (USER, "similar_user_id", "alias")
_TELLING = (*_IDS, "kind", "key", "src")


def scrub_work(work: Work, erased: Erased, events_before: int | None, is_released: bool) -> None:
    """`events_before` is the version of `events` from before the erasure."""
    manifests = work.manifests()
    if not is_released:
        if "graph" not in manifests and all(m.events_version != events_before for m in manifests.values()):
            work.root.delete()  # the version of `events` that it would read is gone
            return
        for folder in set(work.root.listing()) - {work.folder(stage) for stage in ("ingest", *manifests)}:
            folder.delete()
    files = [file for file, info in work.root.listing(recursive=True).items() if info.is_file]
    # Edges name a user by number, so they go first, while `vertices` still says which.
    for file in sorted(files, key=lambda file: file.parent.name != "edges"):
        if file.name.endswith(".tmp") or "/_temporary/" in file.uri.removeprefix(work.root.uri):
            file.delete()
        elif file.name.endswith(".parquet"):
            _scrub_file(file, erased)
    events_now = Table(work.out, "events").version()
    for stage, manifest in manifests.items():
        before = manifest.model_copy(deep=True)
        if manifest.events_version == events_before:
            manifest.events_version = events_now
        if "list_rows" in manifest.counts:  # which the gates compare with the files
            lists = (work.folder(stage) / "recommendations").parquet_files()
            manifest.counts["list_rows"] = sum(file.parquet_metadata().num_rows for file in lists)
        if manifest != before:
            work.finish(stage, manifest)


def _scrub_file(file: Location, erased: Erased) -> None:
    metadata = file.parquet_metadata()
    columns = [name for name in _TELLING if name in metadata.schema.to_arrow_schema().names]
    numbers = _user_vertices(file.parent.parent / "vertices", erased) if file.parent.name == "edges" else ()
    if not (columns and pc.any(_theirs(file.read_parquet(columns), erased, numbers)).as_py()):
        return
    rows = file.read_parquet()
    # Spark's INT96 times read back without a zone, and Spark would not take them so.
    utc = pa.timestamp("us", "UTC")
    rows = rows.cast(pa.schema(f.with_type(utc) if pa.types.is_timestamp(f.type) else f for f in rows.schema))
    (file.parent / f".{file.name}.crc").delete()  # Hadoop would refuse the new file by the old checksum
    file.write_parquet(rows.filter(pc.invert(_theirs(rows, erased, numbers))), metadata.row_group(0).num_rows)


def _user_vertices(folder: Location, erased: Erased) -> tuple[int, ...]:
    """The numbers that these files of `vertices` give to erased users."""
    parts = (file.read_parquet(["id", "kind", "key"]) for file in folder.parquet_files())
    return tuple(
        number for part in parts for number in part["id"].filter(_theirs(part, erased, ())).to_pylist()
    )


def _theirs(rows: pa.Table, erased: Erased, vertices: tuple[int, ...]) -> pa.ChunkedArray:
    names = rows.column_names
    masks = [erased.matches(rows[name]) for name in _IDS if name in names]
    if "key" in names and "kind" in names:
        masks.append(pc.and_(pc.equal(rows["kind"], USER_KIND), erased.matches(rows["key"])))
    if "src" in names:
        masks.append(pc.is_in(rows["src"], pa.array(vertices, pa.int64())))
    return reduce(pc.or_, masks, pa.repeat(False, rows.num_rows))
