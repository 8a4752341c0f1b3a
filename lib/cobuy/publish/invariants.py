"""What must hold in every published list, checked on the staged files themselves."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from cobuy.store.location import Location
from cobuy.store.work import Work
from cobuy.tables import FALLBACK, ITEM, SCHEMAS, USER

# Up to this size the driver is done before a Spark job would have started.
_DRIVER_BYTES = 64 << 20
_BATCH_ROWS = 1 << 20
_PERSONAL = ("recommendations", "placements", "reorders")
_LISTED = dict.fromkeys((*_PERSONAL, "popular_items", "trending_items"), ITEM) | {
    "similar_items": "similar_item_id"
}
_ROWS = "rows"


def faults(spark: SparkSession, work: Work, k: int, expected_rows: int | None) -> list[str]:
    """Each broken rule, with the number of rows that break it."""
    staged = {name: folder.parquet_files() for name, folder in work.staged().items()}
    if "recommendations" not in staged and expected_rows:
        return ["recommendations was not staged"]
    tasks = [(name, file) for name in _LISTED for file in staged.get(name, [])]
    check = partial(_check_file, k=k, blocked_files=staged.get("blocked_items", []))
    if sum(file.info().size for _, file in tasks) > _DRIVER_BYTES:
        counts = spark.sparkContext.parallelize(tasks, len(tasks)).map(check).collect()
    else:
        counts = list(map(check, tasks))
    total = sum(counts, Counter[tuple[str, str]]())
    found = [f"{count:,} rows of {name} {rule}" for (name, rule), count in total.items() if rule != _ROWS]
    rows = total["recommendations", _ROWS]
    if expected_rows is not None and rows != expected_rows:
        found.append(f"recommendations has {rows:,} rows on disk, but its stage wrote {expected_rows:,}")
    return found


def _check_file(
    task: tuple[str, Location], k: int, blocked_files: list[Location]
) -> Counter[tuple[str, str]]:
    name, file = task
    blocked = pa.chunked_array(
        [chunk for part in blocked_files for chunk in part.read_parquet([ITEM])[ITEM].chunks], pa.string()
    )
    owners = [USER] if name in _PERSONAL else [ITEM] if name == "similar_items" else []
    others = [column for column in ("source", "placement") if column in SCHEMAS[name].names]
    counts = Counter[tuple[str, str]]()
    for rows in _batches(file, [*owners, _LISTED[name], "rank", "score", *others]):
        listed = rows[_LISTED[name]]
        broken = {
            _ROWS: rows.num_rows,
            "lack an id or a rank": sum(
                rows[column].null_count for column in [*owners, _LISTED[name], "rank"]
            ),
            "have no finite score": rows.num_rows - _count(pc.is_finite(rows["score"])),
            "name a blocked item": _count(pc.is_in(listed, blocked.combine_chunks())),
        }
        if name == "similar_items":
            broken["list an item beside itself"] = _count(pc.equal(rows[ITEM], listed))
        if name in _PERSONAL and not broken["lack an id or a rank"]:
            broken |= _check_lists(rows, k if name != "placements" else None)
        counts.update({(name, rule): count for rule, count in broken.items()})
    return counts


def _batches(file: Location, columns: list[str]) -> Iterator[pa.Table]:
    """The file in pieces, none of which splits a user's list."""
    with file.fs.open_input_file(file.path) as stream:
        parquet = pq.ParquetFile(stream)
        held = None
        for batch in parquet.iter_batches(_BATCH_ROWS, columns=columns):
            rows = pa.Table.from_batches([batch])
            rows = pa.concat_tables([held, rows]) if held else rows
            cut = rows.num_rows
            if USER in columns and batch.num_rows == _BATCH_ROWS:
                cut = np.flatnonzero(pc.not_equal(rows[USER], rows[USER][-1]).to_numpy()).max(initial=-1) + 1
            held = rows.slice(cut)
            if cut:
                yield rows.slice(0, cut)
        if held:
            yield held


def _check_lists(rows: pa.Table, k: int | None) -> dict[str, int]:
    users = rows[USER]
    if "placement" in rows.column_names:
        users = pc.binary_join_element_wise(rows["placement"].cast(pa.string()), users, " ")
    items = rows[ITEM].combine_chunks().dictionary_encode().indices.to_numpy()
    ranks, scores = rows["rank"].to_numpy(), rows["score"].to_numpy()
    is_fallback = np.zeros(len(rows), bool)
    if "source" in rows.column_names:
        is_fallback = pc.equal(rows["source"], FALLBACK).fill_null(False).to_numpy()
    follows = np.asarray(pc.equal(users[1:], users[:-1]), bool)
    begins = np.concatenate([[True], ~follows])
    expected = np.concatenate([[1], np.where(follows, ranks[:-1] + 1, 1)])
    pairs = np.sort(begins.cumsum() << 32 | items)
    model_row = follows & ~is_fallback[1:]
    return {
        "break the ranks 1, 2, 3...": int((ranks != expected).sum()),
        "start a second list for one user": int(begins.sum())
        - pc.count_distinct(users.filter(begins)).as_py(),
        f"rank beyond {k}": int((ranks > k).sum()) if k else 0,
        "repeat an item in a list": int((pairs[1:] == pairs[:-1]).sum()),
        "score above the row before": int((model_row & ~is_fallback[:-1] & (scores[1:] > scores[:-1])).sum()),
        "follow a fallback row": int((model_row & is_fallback[:-1]).sum()),
    }


def _count(mask: pa.ChunkedArray) -> int:
    return int(pc.sum(mask).as_py() or 0)
