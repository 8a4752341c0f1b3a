"""The table `events`: equal events are one row, which names every file that holds it.

An event then outlives the correction or removal of one of two overlapping exports.
"""

import math
from functools import reduce
from operator import and_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from cobuy.store.delta import Table
from cobuy.store.frames import delta_table, read_table, write_table
from cobuy.tables import ALSO_IN, EVENTS, ITEM, SOURCE_FILE, TIME, USER

KEYS = [name for name in EVENTS.names if name not in (SOURCE_FILE, ALSO_IN)]
_PARTITION_ROWS = 2_500_000


def files_of() -> Column:
    """The files that hold a stored event."""
    return F.split(F.concat_ws("\n", SOURCE_FILE, ALSO_IN), "\n")


def distinct_events(rows: DataFrame, count: int) -> DataFrame:
    """About `count` rows of files, as rows of `events`.

    Each partition is in order of time. Its files then cover periods of their own, and a merge rewrites few.
    """
    cores, keys = rows.sparkSession.sparkContext.defaultParallelism, list(dict.fromkeys([TIME, *KEYS]))
    partitions = cores * math.ceil(count / _PARTITION_ROWS / cores)
    in_order = rows.repartition(partitions, TIME, USER, ITEM).sortWithinPartitions(keys)
    found = in_order.groupBy(keys).agg(F.collect_set(SOURCE_FILE).alias("files"))
    return found.withColumns(_holders(F.col("files"))).select(EVENTS.names)


def same_event(left: str, right: str) -> Column:
    return reduce(and_, (F.col(f"{left}.{key}").eqNullSafe(F.col(f"{right}.{key}")) for key in KEYS))


def add_events(table: Table, new: DataFrame, within: Column) -> None:
    """Store the events that the table lacks. `within` holds for every stored one that can equal a new one."""
    stored = read_table(new.sparkSession, table).where(within) if table.has_rows else None
    if stored is not None:
        new = new.alias("new").join(stored.alias("stored"), same_event("new", "stored"), "left_anti")
    write_table(new, table, "append")


def update_files(table: Table, changes: DataFrame, within: Column) -> None:
    """`changes` has the KEYS, a `source_file`, and whether that file now `holds` the event.

    An event that no file holds any more is deleted.
    """
    holds, file = F.col("holds"), F.col(SOURCE_FILE)
    source = changes.groupBy(KEYS).agg(
        F.collect_set(F.when(holds, file)).alias("gained"), F.collect_set(F.when(~holds, file)).alias("lost")
    )
    source = source.select(F.struct(*KEYS).alias("changed"), "gained", "lost")
    files = F.array_sort(F.array_union(F.array_except(files_of(), "lost"), "gained"))
    merge = (
        delta_table(changes.sparkSession, table)
        .alias("stored")
        .merge(source, within & same_event("stored", "changed"))
    )
    merge.whenMatchedDelete(F.size(files) == 0).whenMatchedUpdate(
        files != files_of(), {**_holders(files)}
    ).execute()


def _holders(files: Column) -> dict[str, Column]:
    ordered = F.array_sort(files)
    others = F.array_join(F.slice(ordered, 2, F.size(ordered)), "\n")
    return {SOURCE_FILE: ordered[0], ALSO_IN: F.nullif(others, F.lit(""))}
