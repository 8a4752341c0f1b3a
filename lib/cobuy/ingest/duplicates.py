"""Equal events as one row, which remembers every file that holds it.

An event then outlives the correction or removal of one of two overlapping exports.
"""

import zlib
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cobuy.ingest.cleaning.times import hours_of, micros_of
from cobuy.ingest.cleaning.values import whole
from cobuy.tables import BASKET, EVENTS, ITEM, TIME, USER

SOURCE, ALSO_IN = "source_file", "also_in"
_KEYS = [name for name in EVENTS.names if name not in (SOURCE, ALSO_IN)]
FINGERPRINTED = [USER, BASKET, ITEM, TIME]
# While rows are in flight, one dictionary-encoded column lists their files, one to a line.
_FILES = "files"
_ODD = 0x5851F42D4C957F2D


def held_by(events: pa.Table, file: str) -> pa.Table:
    return events.append_column(
        _FILES, pa.DictionaryArray.from_arrays(np.zeros(len(events), np.int32), [file])
    )


def from_stored(stored: pa.Table, dropped: Collection[str]) -> pa.Table:
    """Stored rows, without the dropped files. A row that no other file holds has null for its files."""
    first, others = (_coded(stored[name]) for name in (SOURCE, ALSO_IN))
    width = len(others.dictionary) + 1
    pairs = first.indices.to_numpy().astype(np.int64) * width + others.indices.fill_null(width - 1).to_numpy()
    coded = pa.array(pairs).dictionary_encode()
    firsts, rests = first.dictionary.to_pylist(), [*others.dictionary.to_pylist(), ""]
    lists = (
        [firsts[pair // width], *rests[pair % width].splitlines()] for pair in coded.dictionary.to_pylist()
    )
    kept = ["\n".join(file for file in files if file not in dropped) or None for files in lists]
    files = _spread(kept, coded.indices)
    return stored.select(_KEYS).cast(pa.schema(map(EVENTS.field, _KEYS))).append_column(_FILES, files)


def is_held(events: pa.Table) -> np.ndarray:
    return np.asarray(events[_FILES].is_valid())


def buckets(events: pa.Table, count: int) -> Iterator[tuple[int, pa.Table]]:
    """The rows in numbered parts, with equal events in the same part."""
    if count == 1 or not len(events):
        yield 0, events
        return
    # With the hour in it, the hash also spreads one crawler's rows.
    bucket = ((_checksums(_who(events)) + hours_of(events[TIME])) % count).astype(np.min_scalar_type(count))
    events = events.take(np.argsort(bucket, kind="stable"))
    sizes = np.bincount(bucket)
    for number, end in enumerate(np.cumsum(sizes)):
        if sizes[number]:
            yield number, events.slice(end - sizes[number], sizes[number])


def fingerprints(events: pa.Table) -> np.ndarray:
    """A number for each row, which equal events share in any process."""
    times = micros_of(events[TIME])
    return np.asarray((times * _ODD + _checksums(_who(events))) * _ODD + _checksums(events[ITEM]))


def _who(events: pa.Table) -> pa.ChunkedArray:
    return pc.coalesce(events[USER], events[BASKET])


def _checksums(ids: pa.ChunkedArray) -> np.ndarray:
    coded = _coded(ids)
    checksums = np.fromiter(map(zlib.crc32, coded.dictionary.cast(pa.binary()).to_pylist()), np.int64)
    return np.asarray(checksums[coded.indices.to_numpy()])


def distinct(events: pa.Table) -> pa.Table:
    """One row for each event, under the names of the `events` table."""
    suspect = _may_have_twins(events)
    if not suspect.any():
        return as_stored(events)
    suspects = events.filter(suspect)
    files = _coded(suspects[_FILES])
    numbered = suspects.select(_KEYS).append_column(_FILES, files.indices)
    grouped = numbered.group_by(_KEYS, use_threads=False).aggregate([(_FILES, "list")])
    numbers = whole(grouped[f"{_FILES}_list"]).cast(pa.list_(pa.string()))
    sets, names = pc.binary_join(numbers, " ").dictionary_encode(), files.dictionary.to_pylist()
    merged = ["\n".join(names[int(n)] for n in set(text.split())) for text in sets.dictionary.to_pylist()]
    twins = grouped.select(_KEYS).append_column(_FILES, _spread(merged, sets.indices))
    return as_stored(pa.concat_tables([events.filter(~suspect), twins]))


def _may_have_twins(events: pa.Table) -> np.ndarray:
    """The rows that share a hash of user, item and time. Sorting hashes is far quicker than grouping rows."""
    times = micros_of(events[TIME])
    suspect = _repeated(times)  # in many logs this leaves few ids to hash
    hashes = times[suspect]
    for ids in events.select([USER, ITEM]).filter(suspect).columns:
        hashes = hashes * _ODD + _coded(ids).indices.fill_null(-1).to_numpy()
    suspect[suspect] = _repeated(hashes)
    return suspect


def _repeated(numbers: np.ndarray) -> np.ndarray:
    ordered = np.sort(numbers)
    return np.array(pc.is_in(pa.array(numbers), pa.array(ordered[1:][ordered[1:] == ordered[:-1]])))


def as_stored(events: pa.Table) -> pa.Table:
    files = _coded(events[_FILES])
    lists = [sorted(set(text.split("\n"))) for text in files.dictionary.to_pylist()]
    first = _spread([names[0] for names in lists], files.indices)
    others = _spread(["\n".join(names[1:]) or None for names in lists], files.indices)
    return events.select(_KEYS).append_column(SOURCE, first).append_column(ALSO_IN, others)


def _coded(column: pa.ChunkedArray) -> pa.DictionaryArray:
    return column.combine_chunks().dictionary_encode()


def _spread(values: Sequence[str | None], places: pa.Array) -> pa.DictionaryArray:
    return pa.array(values, pa.string()).dictionary_encode().take(places)
