"""What a log itself says of its items: titles, prices, brands and categories. The latest word wins."""

from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cobuy.ingest.cleaning.values import as_text, flags
from cobuy.ingest.layouts.names import FEATURE
from cobuy.tables import EVENT, ITEM, RETURN, TIME, TITLE_KIND, USER

_KEYS = [ITEM, "column", "value"]
DESCRIBED = pa.schema(
    [
        *((key, pa.string()) for key in _KEYS),
        ("rank", pa.int64()),
        ("since", pa.int64()),  # the first sale that said so
        ("first", pa.string()),
        ("last", pa.string()),
    ]
)
# Runners-up take over when the file that held the latest value is dropped.
_VALUES_KEPT = 3
_SALE = 1 << 60  # added to the time of a sale, whose word outranks any other


def describes(role: str) -> bool:
    return role in (TITLE_KIND, "price") or role.startswith(FEATURE)


def describe(file: str, events: pa.Table, columns: dict[str, pa.Array], good: np.ndarray) -> pa.Table:
    roles = list(filter(describes, columns))
    if not roles or not len(events):
        return DESCRIBED.empty_table()
    # Stock corrections have no customer, and a remark such as "damaged" in place of a title.
    is_sale = flags(pc.and_(events[USER].is_valid(), pc.not_equal(events[EVENT], RETURN)))
    times = events[TIME].cast(pa.int64()).fill_null(0).to_numpy()
    order = {"rank": times + is_sale * _SALE, "since": pa.array(times, mask=~is_sale)}
    parts = []
    for role in roles:
        values = columns[role].filter(good)
        said = pa.table(
            {ITEM: events[ITEM], "value": values if role == "price" else as_text(values), **order}
        )
        best = (
            said.filter(pc.and_(said["value"].is_valid(), said[ITEM].is_valid()))
            .group_by([ITEM, "value"], use_threads=False)
            .aggregate([("rank", "max"), ("since", "min")])
        )
        column, files = (pa.repeat(text, len(best)) for text in (role, file))
        parts.append(
            pa.table(
                [best[ITEM], column, best["value"], best["rank_max"], best["since_min"], files, files],
                DESCRIBED.names,
            ).cast(DESCRIBED)
        )
    return pa.concat_tables(parts)


def combine(parts: Iterable[pa.Table]) -> pa.Table:
    """One catalog-sized table, however many parts there are."""
    held = [DESCRIBED.empty_table()]
    for part in parts:
        held.append(part)
        if sum(map(len, held)) > 2 * len(held[0]) + 1_000_000:
            held = [_merged(held)]
    return _merged(held)


def without_files(described: pa.Table, files: Collection[str]) -> pa.Table:
    """What other files say, too."""
    names = pa.array(files, pa.string())
    return described.filter(
        ~(flags(pc.is_in(described["first"], names)) & flags(pc.is_in(described["last"], names)))
    )


def from_stored(rows: pa.Table) -> pa.Table:
    """Format 1 kept only when a value was last said, which is never too early."""
    if "since" not in rows.column_names:
        rows = rows.append_column(
            "since", pc.if_else(pc.greater(rows["rank"], _SALE // 2), pc.subtract(rows["rank"], _SALE), None)
        )
    return rows.select(DESCRIBED.names).cast(DESCRIBED)


def latest(described: pa.Table, keep: int = 1) -> pa.Table:
    return _first_of_each(described, ("rank", "descending"), keep)


def earliest(described: pa.Table) -> pa.Table:
    return _first_of_each(described, ("since", "ascending"), 1)


def _first_of_each(described: pa.Table, order: tuple[str, str], keep: int) -> pa.Table:
    """The first rows for each item and column."""
    described = described.sort_by(
        [(ITEM, "ascending"), ("column", "ascending"), order, ("value", "descending")]
    )
    if len(described) <= keep:
        return described
    repeats = [flags(pc.equal(described[key][keep:], described[key][:-keep])) for key in (ITEM, "column")]
    return described.filter(np.concatenate([np.ones(keep, bool), ~(repeats[0] & repeats[1])]))


def _merged(parts: list[pa.Table]) -> pa.Table:
    table = pa.concat_tables(parts)
    if not len(table):
        return table
    table = table.group_by(_KEYS, use_threads=False).aggregate(
        [("rank", "max"), ("since", "min"), ("first", "min"), ("last", "max")]
    )
    table = table.select([*_KEYS, "rank_max", "since_min", "first_min", "last_max"]).rename_columns(
        DESCRIBED.names
    )
    both = pa.concat_tables([latest(table, _VALUES_KEPT), earliest(table)])
    return both.group_by(DESCRIBED.names, use_threads=False).aggregate([]).select(DESCRIBED.names)
