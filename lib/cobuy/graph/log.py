"""From the `events` table to blocks of whole users, in two passes: a survey, then one shuffle."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark import RDD

from cobuy import tables
from cobuy.config.modeling import GraphSettings
from cobuy.engine.blocks import Blocks, Engine, split_table
from cobuy.errors import CobuyError
from cobuy.graph import kinds, naming
from cobuy.graph.events import Events, encode, owners_of, times_of
from cobuy.graph.timeline import DAY, NO_TIME, plausible_days, to_micros
from cobuy.spark import arrow

_SAMPLE = 2000


@dataclass(frozen=True)
class Log:
    blocks: Blocks[Events]
    products: pa.Array  # ascending; the catalog's too
    catalog: pa.Table  # one row per product that has one
    aliases: pa.Table  # the `item_aliases` table
    days: dict[int, int]  # events on each plausible day
    strays: int  # events whose time is implausible, and so counts as unknown
    liked_from: float  # the lowest rating that is not a dislike
    wanted: int  # the kinds of event that evaluation asks for
    has_test: bool


@dataclass(frozen=True)
class _Survey:
    rows: int
    has_purchases: bool
    items: pa.Array
    days: Counter[int]
    ratings: tuple[float, float]
    owners: NDArray  # a sample, to cut the users into even ranges
    weights: NDArray  # how many rows each of them stands for

    @classmethod
    def of(cls, table: pa.Table) -> "_Survey":
        times, rows = times_of(table), table.num_rows
        days, counts = np.unique(times[times != NO_TIME] // DAY, return_counts=True)
        low, high = pc.min_max(table[tables.RATING]).as_py().values()
        sample = np.unique(np.linspace(0, rows - 1, min(rows, _SAMPLE)).astype(int))
        return cls(
            rows,
            pc.any(
                pc.and_(pc.equal(table[tables.EVENT], tables.PURCHASE), table[tables.USER].is_valid())
            ).as_py()
            or False,
            pc.unique(table[tables.ITEM]),
            Counter(dict(zip(days.tolist(), counts.tolist(), strict=True))),
            (np.inf, -np.inf) if low is None else (low, high),
            owners_of(table.take(sample)).to_numpy(zero_copy_only=False),
            np.full(len(sample), rows / max(len(sample), 1)),
        )

    def __add__(self, other: "_Survey") -> "_Survey":
        owners, weights = (
            np.concatenate([self.owners, other.owners]),
            np.concatenate([self.weights, other.weights]),
        )
        if len(owners) > 20 * _SAMPLE:
            owners = _quantiles(owners, weights, 10 * _SAMPLE)
            weights = np.full(len(owners), weights.sum() / len(owners))
        return _Survey(
            self.rows + other.rows,
            self.has_purchases or other.has_purchases,
            pc.unique(pa.concat_arrays([self.items, other.items])),
            self.days + other.days,
            (min(self.ratings[0], other.ratings[0]), max(self.ratings[1], other.ratings[1])),
            owners,
            weights,
        )


def shuffle_log(
    engine: Engine,
    events: "RDD[pa.Table]",
    catalog: pa.Table,
    settings: GraphSettings,
    as_of: datetime | None = None,
    test: "RDD[pa.Table] | None" = None,
) -> Log:
    """`events` and `test` hold rows of the `events` table. Only events before `as_of` count."""
    if as_of:
        limit = to_micros(as_of)
        events = events.map(lambda table: table.filter(times_of(table) < limit))
    survey = _survey(events)
    if not survey.rows:
        raise CobuyError(f"There are no events{f' before {as_of:%Y-%m-%d %H:%M} UTC' if as_of else ''}.")
    first, last = plausible_days(*np.array(sorted(survey.days.items())).T) if survey.days else (0, 0)
    since = NO_TIME
    if settings.window_days:
        if not survey.days:
            raise CobuyError("graph.window_days needs times, and the events have none.")
        since = (to_micros(as_of) if as_of else (last + 1) * DAY) - int(settings.window_days * DAY)

    name = naming.product_namer(catalog, settings)
    catalog = naming.fold_catalog(catalog, name)
    ids = survey.items if test is None else pc.unique(pa.concat_arrays([survey.items, _survey(test).items]))
    named = name(ids)
    naming.require_products(named.drop_null(), survey.rows)
    products = pc.unique(pa.concat_arrays([named.drop_null(), catalog[tables.ITEM].combine_chunks()])).sort()
    lookup = engine.broadcast((ids, pc.index_in(named, products).fill_null(-1).to_numpy()))

    axis = engine.axis_of([1] * engine.block_count(2 * survey.rows))
    cuts = _quantiles(survey.owners, survey.weights, len(axis))

    def to_cells(table: pa.Table, is_test: bool = False) -> Iterator[tuple[int, bytes]]:
        known, codes = lookup.value
        items, times = codes[pc.index_in(table[tables.ITEM], known).to_numpy()], times_of(table)
        keep = (items >= 0) & ((times >= since) | (times == NO_TIME) | is_test)
        times = np.where((times >= first * DAY) & (times < (last + 1) * DAY), times, NO_TIME)
        rows = encode(table, items, times, is_test).filter(keep)
        owners = owners_of(rows).dictionary_encode()
        blocks = np.searchsorted(cuts, owners.dictionary.to_numpy(zero_copy_only=False))[
            owners.indices.to_numpy()
        ]
        return split_table(rows, blocks)

    def to_events(_: range, cells: list[bytes]) -> Events:
        nothing = encode(tables.EVENTS.empty_table(), np.empty(0), np.empty(0, np.int64), False)
        return Events.of(pa.concat_tables([nothing, *map(arrow.from_bytes, cells)]))

    cells = events.flatMap(to_cells)
    if test is not None:
        cells = cells.union(test.flatMap(lambda table: to_cells(table, is_test=True)))
    return Log(
        axis.gather(cells, to_events),
        products,
        catalog,
        pa.table([ids, named], schema=tables.ITEM_ALIASES).filter(pc.not_equal(ids, named).fill_null(True)),
        {day: count for day, count in sorted(survey.days.items()) if first <= day <= last},
        sum(count for day, count in survey.days.items() if not first <= day <= last),
        middle_of_scale(settings.rating_scale, *survey.ratings),
        kinds.PURCHASE if survey.has_purchases else kinds.LIKED,
        test is not None,
    )


def _quantiles(owners: NDArray, weights: NDArray, parts: int) -> NDArray:
    """The owners at which the rows are cut into equal parts."""
    order = np.argsort(owners)
    return owners[
        order[np.searchsorted(weights[order].cumsum(), np.arange(1, parts) * weights.sum() / parts)]
    ]


def _survey(events: "RDD[pa.Table]") -> _Survey:
    nothing = _Survey.of(tables.EVENTS.empty_table())
    surveys = events.mapPartitions(lambda parts: [sum(map(_Survey.of, parts), nothing)])
    return (
        surveys.treeReduce(_Survey.__add__)
        if events.getNumPartitions() > 16
        else sum(surveys.collect(), nothing)
    )


def middle_of_scale(scale: tuple[float, float] | None, lowest: float, highest: float) -> float:
    """A log of good ratings alone must not make 4 of 5 a dislike, so its scale is one of the usual ones."""
    if scale:
        return sum(scale) / 2
    if lowest >= highest:
        return -np.inf
    top = next((top for top in (1, 5, 10, 100) if highest <= top), highest)
    return (min(lowest, 1 if top > 1 else 0) + top) / 2
