"""All the ids of the people whom an erasure names."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cobuy.graph.identity import ALIAS, is_link, user_aliases
from cobuy.publish.writer import Writer
from cobuy.spark import arrow
from cobuy.store.delta import Table
from cobuy.store.erased import stored_forms
from cobuy.store.frames import read_table
from cobuy.store.work import works
from cobuy.tables import USER, USER_ALIASES


def all_ids(writer: Writer, ids: Collection[str]) -> set[str]:
    """The ids, and every other that the stored events or a kept run give to the same people.

    Events may have come since the last run, and those that a run's links came from may have been retired.
    """
    spark, events, served = writer.spark, Table(writer.out, "events"), Table(writer.out, "user_aliases")
    sources = [read_table(spark, served)] if served.has_rows else []
    if events.has_rows and not (stored := read_table(spark, events)).where(is_link()).isEmpty():
        sources.append(user_aliases(stored))
    given = {form for id in ids for form in stored_forms(id)}
    # Where the two disagree on whose an id is, the events are newer.
    owners = {alias: user for aliases in sources for alias, user in _having(aliases, ALIAS, given)}
    people = given | set(owners.values())
    found = people | {alias for aliases in sources for alias, _ in _having(aliases, USER, people)}
    # An earlier run may know a person by an id that has since become an alias.
    known = pa.array(found)
    for work in works(writer.out):
        if work.manifest("graph"):
            for file in (work.folder("graph") / "user_aliases").parquet_files():
                aliases = file.read_parquet()
                found.update(aliases[ALIAS].filter(pc.is_in(aliases[USER], known)).to_pylist())
    return found


def _having(aliases: DataFrame, column: str, ids: set[str]) -> list[tuple[str, str]]:
    wanted = arrow.from_table(aliases.sparkSession, pa.table({column: list(ids)}))
    rows = aliases.join(F.broadcast(wanted), column, "left_semi").select(USER_ALIASES.names).collect()
    return [(alias, user) for alias, user in rows]
