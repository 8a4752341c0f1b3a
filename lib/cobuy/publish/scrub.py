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


def without(file: Location, erased: Erased, vertices: tuple[int, ...] = ()) -> tuple[pa.Table, int]:
    """The file's other rows, in their order, and how many were left out."""
    rows = file.read_parquet()
    # Spark's default INT96 times read back without a zone, and Spark would not take them so.
    utc = pa.timestamp("us", "UTC")
    rows = rows.cast(pa.schema(f.with_type(utc) if pa.types.is_timestamp(f.type) else f for f in rows.schema))
    theirs = _theirs(rows, erased, vertices)
    kept, gone = rows.filter(pc.invert(theirs)), rows.filter(theirs)
    return _close_ranks(kept, gone) if _NEIGHBOR in rows.column_names else kept, gone.num_rows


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


def _close_ranks(kept: pa.Table, gone: pa.Table) -> pa.Table:
    """Move neighbors up into the places of erased ones."""
    places = kept.select([USER, "rank"]).append_column("row", pa.arange(0, kept.num_rows))
    gaps = gone.select([USER, "rank"]).rename_columns([USER, "gap"])
    below = places.join(gaps, USER, join_type="inner").filter(pc.field("gap") < pc.field("rank"))
    moves = below.group_by("row").aggregate([([], "count_all")])
    ranks = kept["rank"].to_numpy().copy()
    ranks[moves["row"].to_numpy()] -= moves["count_all"].to_numpy().astype(ranks.dtype)
    return kept.set_column(kept.column_names.index("rank"), "rank", pa.array(ranks))
