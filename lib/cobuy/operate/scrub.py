"""Finding erased users in one Parquet file, and leaving them out."""

from collections.abc import Iterable
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from cobuy.store.erased import Erased
from cobuy.store.location import Location
from cobuy.tables import USER, USER_KIND

_NEIGHBOR = "similar_user_id"
_TELLING = (USER, _NEIGHBOR, "kind", "key", "raw", "src")


def user_vertices(files: Iterable[Location], erased: Erased) -> tuple[int, ...]:
    """The numbers that these files of `vertices` give to erased users."""
    parts = (file.read_parquet(["id", "kind", "key"]) for file in files)
    return tuple(
        number for part in parts for number in part["id"].filter(_theirs(part, erased, ())).to_pylist()
    )


def holds(file: Location, erased: Erased, vertices: tuple[int, ...] = ()) -> bool:
    names = file.parquet_metadata().schema.to_arrow_schema().names
    columns = [name for name in _TELLING if name in names]
    return bool(columns and pc.any(_theirs(file.read_parquet(columns), erased, vertices)).as_py())


def copy_without(file: Location, target: Location, erased: Erased, vertices: tuple[int, ...] = ()) -> int:
    """Write the file's other rows, in the same order and row groups. Returns how many were left out."""
    rows = file.read_parquet()
    # Spark's default INT96 times read back without a zone, and Spark would not take them so.
    utc = pa.timestamp("us", "UTC")
    rows = rows.cast(pa.schema(f.with_type(utc) if pa.types.is_timestamp(f.type) else f for f in rows.schema))
    kept = rows.filter(pc.invert(_theirs(rows, erased, vertices)))
    target.write_parquet(kept, row_group_size=file.parquet_metadata().row_group(0).num_rows or None)
    return rows.num_rows - kept.num_rows


def _theirs(rows: pa.Table, erased: Erased, vertices: tuple[int, ...]) -> pa.ChunkedArray:
    names = rows.column_names
    masks = [erased.matches(rows[name]) for name in (USER, _NEIGHBOR) if name in names]
    if "key" in names and "kind" in names:
        masks.append(pc.and_(pc.equal(rows["kind"], USER_KIND), erased.matches(rows["key"])))
    if "raw" in names:
        masks.append(erased.mentions(rows["raw"]))
    if "src" in names:
        masks.append(pc.is_in(rows["src"], pa.array(vertices, pa.int64())))
    return reduce(pc.or_, masks, pa.repeat(False, rows.num_rows))
