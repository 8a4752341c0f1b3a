"""What every command that changes OUT does first."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from deltalake.exceptions import DeltaError

from cobuy.errors import CobuyError
from cobuy.operate import erasure, migration
from cobuy.publish import release
from cobuy.publish.writer import Writer
from cobuy.store import runs
from cobuy.store.delta import Table, query
from cobuy.store.lease import hold
from cobuy.store.location import Location
from cobuy.tables import ADDED_TO_EVENTS, INGESTED, SCHEMAS

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@contextmanager
def writing(
    out: Location, verbose: bool = False, inputs: Iterable[object] = (), resume: bool = True
) -> Iterator[Writer]:
    """Be the only writer of OUT, after finishing whatever the last one left half done."""
    if not (out / "_state").exists():
        _refuse_foreign_tables(out)
        if runs.history(out):
            raise CobuyError(
                f"{out / '_state'} is missing, which holds the erased users and the runs to roll back to. Restore "
                "it. Or put any file in such a folder, and run `cobuy forget` again for every erased user."
            )
    with hold(out) as lease, ExitStack() as stack:

        def start_spark() -> "SparkSession":
            from cobuy.spark.session import session
            from cobuy.spark.steps import labeled

            spark = stack.enter_context(session(verbose, [out, *inputs]))
            stack.enter_context(labeled(spark, out.name))
            return spark

        writer = Writer(out, lease.check, start_spark)
        for name in SCHEMAS:
            _refuse_unsupported(Table(out, name))
        runs.history(out)  # refuses a newer format
        migration.upgrade(out)
        if resume:
            release.resume(writer)
            erasure.resume(writer)
        yield writer


def _refuse_foreign_tables(out: Location) -> None:
    """Publishing overwrites tables and vacuuming deletes files, so neither may meet someone else's."""
    for table in (Table(out, name) for name in SCHEMAS):
        if delta := table.open():
            is_foreign = not {field.name for field in delta.schema().fields} <= set(table.schema.names)
        else:
            is_foreign = table.location.info().is_file or bool(table.location.listing())
        if is_foreign:
            raise CobuyError(
                f"{table.location} holds data that cobuy did not write, and a table needs that name. "
                "Move it, or choose another --out."
            )


def _refuse_unsupported(table: Table) -> None:
    """A user's change to a table that would stop a command halfway."""
    if (opened := table.open()) is None:
        return
    properties, columns = opened.metadata().configuration, {field.name for field in opened.schema().fields}
    remedies = {}
    try:  # `show`, the report and every writer's look at `runs` depend on delta-rs
        if opened.protocol().reader_features:
            query(opened, "select * from t limit 0")
    except DeltaError as error:
        for name in opened.protocol().reader_features or []:
            if name.lower() in str(error).lower():
                remedies[f"the feature {name}"] = f"DROP FEATURE {name}"
    if properties.get("delta.appendOnly", "").lower() == "true":
        remedies["delta.appendOnly"] = "SET TBLPROPERTIES ('delta.appendOnly' = 'false')"
    for name in set(table.schema.names) - columns - set(ADDED_TO_EVENTS) if table.name in INGESTED else ():
        remedies[f"no column {name}"] = f"RENAME COLUMN ... TO {name}, or RESTORE the table"
    for fault, remedy in remedies.items():
        raise CobuyError(
            f"{table.location} has {fault}, with which cobuy cannot work. Nothing was written. "
            f"Run ALTER TABLE {table.sql_name} {remedy}."
        )
