"""A Delta table under OUT, as delta-rs sees it: its log, and what commands without a JVM need.

Inside a Spark job, `frames` reads and writes the rows.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

import deltalake
import pyarrow as pa
from deltalake.exceptions import DeltaError, TableNotFoundError

from cobuy.errors import CobuyError
from cobuy.store.location import Location
from cobuy.tables import ALSO_IN, PERSONAL, RUN, SCHEMAS, conformed

STATISTICS = "delta.dataSkippingStatsColumns"
# Their least and greatest values would let no query skip a file, and cost a sixth of the time to write a row.
_SAME_IN_ALL_FILES = (RUN, ALSO_IN, "source", "because_item_id")


@dataclass(frozen=True)
class Table:
    """The Delta table OUT/NAME."""

    out: Location
    name: str

    def __post_init__(self) -> None:
        if escape := re.search(r"%[0-9A-Fa-f]{2}", self.out.uri):
            raise CobuyError(f"Delta would misread the {escape[0]} in {self.out}. Choose a path without it.")

    @property
    def location(self) -> Location:
        return self.out / self.name

    @property
    def schema(self) -> pa.Schema:
        return SCHEMAS[self.name]

    @property
    def sql_name(self) -> str:
        return f"delta.`{self.location.spark.replace('`', '``')}`"

    @property
    def properties(self) -> dict[str, str]:
        """Delta's log keeps each file's least and greatest values, so it gets none that can be a user's id."""
        ordered = (f.name for f in self.schema if not (pa.types.is_nested(f.type) or f.type == pa.bool_()))
        names = (name for name in ordered if name not in (*PERSONAL, *_SAME_IN_ALL_FILES))
        return {STATISTICS: ",".join(names)}

    def open(self, version: int | None = None) -> deltalake.DeltaTable | None:
        """The table at a version, or at the latest if that one's files were vacuumed. None if there is none."""
        if not (self.location / "_delta_log").exists():
            return None
        try:
            latest = deltalake.DeltaTable(self.location.uri, None, self.location.storage_options)
        except TableNotFoundError:
            return None
        except DeltaError as error:
            raise CobuyError(f"Cannot read the Delta log of {self.location}: {error}") from error
        return latest if version in (None, latest.version()) else self.intact(version) or latest

    def intact(self, version: int | None) -> deltalake.DeltaTable | None:
        """That version, if its part of the log and all its files are still there."""
        with suppress(DeltaError):
            old = deltalake.DeltaTable(self.location.uri, version, self.location.storage_options)
            stored = {file.name for file in self.location.listing(recursive=True)}
            if _file_names(old) <= stored:
                return old
        return None

    def version(self) -> int | None:
        table = self.open()
        return table.version() if table else None

    @property
    def writer_features(self) -> list[str]:
        table = self.open()
        return (table.protocol().writer_features or []) if table else []

    @property
    def has_rows(self) -> bool:
        table = self.open()
        return bool(table and table.file_uris())

    def count(self) -> int:
        """From the log, where its statistics tell."""
        table = self.open()
        return query(table, "select count(*) from t")[0][0].as_py() if table else 0

    def commits_since(self, version: int) -> list[dict]:
        """As in DESCRIBE HISTORY, the latest first."""
        table = self.open()
        return list(table.history(table.version() - version)) if table and table.version() > version else []

    def read(self, version: int | None = None) -> pa.Table:
        """A small table, whole. A missing one is empty, and a column that it lacks is null."""
        if (table := self.open(version)) is None:
            return self.schema.empty_table()
        try:
            rows = query(table, "select * from t")
        except DeltaError as error:
            raise CobuyError(f"Cannot read {self.location} without Spark: {error}") from error
        return conformed(rows, self.schema)  # from views, which few kernels take

    @property
    def is_plain(self) -> bool:
        """Whether delta-rs can write it as it is: it has all of cobuy's columns, and no optional feature."""
        table = self.open()
        return table is None or (
            table.protocol().min_writer_version <= 2
            and {field.name for field in table.schema().fields} == set(self.schema.names)
        )

    def overwrite_without_spark(self, rows: pa.Table) -> None:
        created = None if self.open() else self.properties
        deltalake.write_deltalake(
            self.location.uri,
            rows,
            mode="overwrite",
            configuration=created,
            storage_options=self.location.storage_options,
        )

    def restore_without_spark(self, table_id: str, version: int) -> bool:
        """RESTORE, if that version is intact and it would undo no change to the table's properties."""
        now, then = self.open(), self.intact(version)
        if not (now and then and self.is_plain and str(then.metadata().id) == table_id):
            return False
        if now.metadata().configuration != then.metadata().configuration or now.schema() != then.schema():
            return False
        if set(now.file_uris()) != set(then.file_uris()):
            now.restore(version)
        return True

    def unused_files(self, keep_versions: Collection[int] = (), grace_hours: int = 0) -> set[Location]:
        """What VACUUM would delete. A file that no commit names may be a writer's at work, and gets a grace."""
        if (table := self.open()) is None:
            return set()
        kept = {version: old for version in keep_versions if (old := self.intact(version))}
        removed = table.vacuum(0, True, False, keep_versions=list(kept) or None)
        unnamed = table.vacuum(grace_hours, True, False, full=True, keep_versions=list(kept) or None)
        # A file with a new deletion vector, or one that was restored, is both removed and live.
        live = {name for each in (table, *kept.values()) for name in _file_names(each)}
        files = (self.location / path for path in {*removed, *unnamed})
        return {file for file in files if file.name not in live and file.exists()}


def query(table: deltalake.DeltaTable, sql: str) -> pa.Table:
    """The rows of a query that calls the table `t`."""
    return pa.table(deltalake.QueryBuilder().register("t", table).execute(sql).read_all())


def _file_names(table: deltalake.DeltaTable) -> set[str]:
    return {unquote(uri).rpartition("/")[2] for uri in table.file_uris()}
