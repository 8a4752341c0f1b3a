"""The machine's fault behind an error that Spark, Delta or Arrow raised, if it is one."""

import os
import re
import shutil
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

import pyarrow as pa

from cobuy.errors import CobuyError
from cobuy.store.delta import Table
from cobuy.store.location import Location
from cobuy.tables import SCHEMAS

_FULL = re.compile("No space left on device|Disk quota exceeded", re.IGNORECASE)


def diagnose(error: Exception, out: Location) -> CobuyError | None:
    """Each library words these faults in its own way, and few name the file, so OUT itself is examined."""
    if _FULL.search("".join(traceback.format_exception(error))):
        return CobuyError(
            f"A disk is full: {_free_space(out)}. Make room, as with `cobuy vacuum`, and run the command again."
        )
    for table in (Table(out, name) for name in SCHEMAS):
        for file in _live_files(table):
            if fault := _fault(file):
                return CobuyError(
                    f"{file} is {fault}. Restore it from a backup, or delete {table.location}: the next run "
                    f"then makes that table anew{', from the logs that it is given' * (table.name == 'events')}."
                )
    for folder in ("_state", "_ingest", "_work"):
        for file in (out / folder).listing(recursive=True):
            if (
                file.name.endswith((".json", ".parquet", ".arrow"))
                and "/_temporary/" not in file.uri
                and _fault(file)
            ):
                remedy = ", or delete its run's folder and make a new run with --items" * (folder == "_work")
                return CobuyError(f"{file} is damaged. Restore it from a backup{remedy}.")
    return None


def _free_space(out: Location) -> str:
    places = {"OUT": out.uri} if out.is_local else {}
    scratch = os.environ.get("SPARK_LOCAL_DIRS", tempfile.gettempdir()).split(",")[0]
    places["Spark's scratch folder (SPARK_LOCAL_DIRS)"] = scratch
    free = {name: shutil.disk_usage(path).free for name, path in places.items() if Location(path).exists()}
    return ", and ".join(
        f"{name}, {places[name]}, has {size / 1e6:,.1f} MB free" for name, size in free.items()
    )


def _live_files(table: Table) -> Iterator[Location]:
    if opened := table.open():
        paths = pa.table(opened.get_add_actions())["path"].to_pylist()
        yield from (table.location / unquote(path) for path in paths)


def _fault(file: Location) -> str | None:
    if not file.exists():
        return "missing"
    with suppress(OSError, ValueError, pa.ArrowException):
        if file.name.endswith(".json"):
            file.read_json()
        elif file.name.endswith(".arrow"):
            with file.fs.open_input_stream(file.path) as stream:
                pa.ipc.open_stream(stream).read_all()
        else:
            file.parquet_metadata()
        return None
    return "damaged"
