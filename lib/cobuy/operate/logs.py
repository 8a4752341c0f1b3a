"""A user's own Delta commands can put ids in a table's log, as a predicate or as statistics."""

import json
import re
from collections.abc import Iterator

import pyarrow as pa

from cobuy.publish.writer import Writer
from cobuy.store.delta import Table
from cobuy.store.erased import Erased
from cobuy.store.location import Location
from cobuy.tables import PERSONAL


def clear_log(writer: Writer, table: Table, erased: Erased) -> None:
    """If the log names an erased user, checkpoint it and delete the older commits, as Delta would in 30 days."""
    commits = [file for file in _versioned_files(table) if file.name.endswith(".json")]
    texts = pa.array([text for file in commits for text in _telling_texts(file)], pa.string())
    if not (erased.mentions(texts).true_count and (opened := table.open())):
        return
    writer.check()
    usual = int(opened.metadata().configuration.get("delta.checkpointInterval", 10))
    for interval in (1, usual):  # the first of these commits writes a checkpoint
        writer.spark.sql(
            f"ALTER TABLE {table.sql_name} SET TBLPROPERTIES (delta.checkpointInterval = {interval})"
        )
    files = _versioned_files(table)
    checkpoint = max(version for file, version in files.items() if ".checkpoint." in file.name)
    # Oldest first, so that a crash leaves no gap in the log.
    for file in sorted(files, key=files.__getitem__):
        if files[file] < checkpoint:
            file.delete()


def _versioned_files(table: Table) -> dict[Location, int]:
    files = (table.location / "_delta_log").listing()
    return {file: int(found[1]) for file in files if (found := re.match(r"(\d+)\.", file.name))}


def _telling_texts(commit: Location) -> Iterator[str]:
    """The predicates of a commit, and its files' least, greatest and partition values in personal columns."""
    with commit.fs.open_input_stream(commit.path) as stream:
        actions = [body for line in stream.read().splitlines() for body in json.loads(line).values()]
    for action in actions:
        stats = json.loads(action.get("stats") or "{}")
        for values in (stats.get("minValues"), stats.get("maxValues"), action.get("partitionValues")):
            # Under column mapping, a column's name in the log says nothing.
            personal = (
                value for name, value in (values or {}).items() if name.startswith((*PERSONAL, "col-"))
            )
            yield from (value for value in personal if isinstance(value, str))
        for name, text in (action.get("operationParameters") or {}).items():
            if "predicate" in name.lower():
                yield re.sub(
                    r"#\d+", "", str(text)
                )  # Spark numbers columns, as in id#12, and 12 is no one's id
