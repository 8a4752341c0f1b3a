"""Delta tables by path.

Spark tasks write the Parquet files, and the driver commits them with delta-rs. A commit then takes
milliseconds and no JVM, and the log holds no column statistics, so it never holds a user's id.
"""

import json
import re
import time
import uuid
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, QueryBuilder, Schema
from deltalake.exceptions import TableNotFoundError
from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions

from cobuy.errors import CobuyError
from cobuy.store.location import Location
from cobuy.tables import SCHEMAS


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

    def open(self, version: int | None = None) -> DeltaTable | None:
        if not (self.location / "_delta_log").exists():
            return None
        try:
            return DeltaTable(self.location.uri, version, self.location.storage_options)
        except TableNotFoundError:
            return None

    def version(self) -> int | None:
        table = self.open()
        return table.version() if table else None

    def files(self, version: int | None = None) -> list[Location]:
        return self._files_of(self.open(version))

    def stored_files(self) -> list[Location]:
        """Every data file in the folder, whichever version it belongs to, if any."""
        folders = [entry for entry in self.location.listing().items() if entry[0].name != "_delta_log"]
        inner = [
            item for folder, info in folders if not info.is_file for item in folder.listing(True).items()
        ]
        return [file for file, info in folders + inner if info.is_file]

    def read(self, version: int | None = None) -> pa.Table:
        """A small table, whole. A missing one is empty."""
        table = self.open(version)
        if table is None:
            return self.schema.empty_table()
        rows = pa.table(QueryBuilder().register("t", table).execute("select * from t").read_all())
        return rows.select(self.schema.names).cast(self.schema)  # from views, which few kernels take

    def new_file(self) -> Location:
        return self.location / f"{uuid.uuid4().hex}.parquet"

    def write_file(self, rows: pa.Table) -> Location:
        """A new file in the table's folder. Readers see it once it is committed."""
        file = self.new_file()
        file.write_parquet(rows.select(self.schema.names).cast(self.schema))
        return file

    def commit(
        self, add: Iterable[Location], remove: Iterable[Location] = (), note: Mapping[str, str] | None = None
    ) -> int:
        """Add and remove files that lie in the table's folder, in one commit. Returns its version."""
        now = int(time.time() * 1000)
        with ThreadPoolExecutor() as pool:
            added = list(pool.map(lambda file: self._add_action(file, now), add))
        schema = Schema.from_arrow(self.schema)
        properties = CommitProperties(custom_metadata=dict(note or {}))
        table = self.open()
        if table is None:
            self.location.fs.create_dir(self.location.path)
            create_table_with_add_actions(
                self.location.uri,
                schema,
                added,
                storage_options=self.location.storage_options,
                commit_properties=properties,
            )
            return 0
        removed = [
            RemoveAction(self._relative(file), data_change=True, deletion_timestamp=now) for file in remove
        ]
        table.create_write_transaction([*added, *removed], "append", schema, commit_properties=properties)
        table.update_incremental()
        return table.version()

    def replace(self, files: Iterable[Location]) -> int:
        """Make these files of the table's folder its only ones. Commits nothing if they already are."""
        table, wanted = self.open(), set(files)
        current = set(self._files_of(table))
        if table and wanted == current:
            return table.version()
        return self.commit(sorted(wanted - current), remove=sorted(current - wanted))

    def append(self, rows: pa.Table) -> int:
        return self.commit([self.write_file(rows)])

    def _files_of(self, table: DeltaTable | None) -> list[Location]:
        paths = pa.table(table.get_add_actions())["path"].to_pylist() if table else []
        return sorted(self.location / unquote(path) for path in paths)

    def _relative(self, file: Location) -> str:
        return file.uri.removeprefix(f"{self.location.uri}/")

    def _add_action(self, file: Location, now: int) -> AddAction:
        with file.fs.open_input_file(file.path) as stream:
            stats = json.dumps({"numRecords": pq.read_metadata(stream).num_rows})
            return AddAction(self._relative(file), stream.size(), {}, now, True, stats)
