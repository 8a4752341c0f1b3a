"""One run's tables, each at the version that the run names, behind delta-rs's SQL engine."""

import os
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeAlias

import pyarrow as pa
from deltalake import QueryBuilder
from deltalake.exceptions import DeltaError

from cobuy.errors import CobuyError
from cobuy.store.delta import Table
from cobuy.store.erased import stored_forms
from cobuy.store.location import Location
from cobuy.store.runs import served
from cobuy.tables import SCHEMAS, USER_KIND

Out: TypeAlias = "Location | str | os.PathLike[str]"

# Past this, sorts and aggregations spill to disk.
_MEMORY_LIMIT = "4G"


def location_of(out: Out) -> Location:
    return out if isinstance(out, Location) else Location.of(out)


class Snapshot:
    """The run that OUT serves. A publish that starts meanwhile does not change what it reads."""

    def __init__(self, out: Out) -> None:
        self.out = location_of(out)
        self.run = served(self.out)
        self._engine = QueryBuilder()
        self._engine.execute(f"set datafusion.runtime.memory_limit = '{_MEMORY_LIMIT}'")
        self._engine.execute("set datafusion.sql_parser.enable_ident_normalization = true")  # any letter case
        self._unopened = set(SCHEMAS)

    def setting(self, key: str) -> Any:
        section, name = key.split(".")
        return self.run.settings[section][name]

    def stream(self, query: str) -> pa.RecordBatchReader:
        # Opening a table reads its log, so only those that the query names are opened.
        for name in self._unopened & set(re.findall(r"\w+", query.lower())):
            self._open(name)
        batches = pa.RecordBatchReader.from_stream(self._engine.execute(query))
        # Few of Arrow's functions take string views.
        plain = [f.with_type(pa.string()) if f.type == pa.string_view() else f for f in batches.schema]
        return batches.cast(pa.schema(plain))

    def select(self, query: str, **values: Any) -> pa.Table:
        """The query's rows, with each `$name` standing for a value, or for a list of them."""
        return self.stream(re.sub(r"\$(\w+)", lambda match: _literal(values[match[1]]), query)).read_all()

    def rows(self, query: str, **values: Any) -> list[dict[str, Any]]:
        return list(self.select(query, **values).to_pylist(maps_as_pydicts="strict"))

    def first(self, query: str, **values: Any) -> dict[str, Any] | None:
        return next(iter(self.rows(query, **values)), None)

    def vertex(self, kind: str, key: str) -> dict[str, Any] | None:
        return self.first(
            "select id, degree from vertices where kind = $kind and key = $key", kind=kind, key=key
        )

    def user_of(self, id: str) -> str:
        """The `user_id` of the person who has this customer id, email or anonymous id."""
        given = id.strip()
        for spelling in stored_forms(given):
            if alias := self.first("select user_id from user_aliases where alias = $id", id=spelling):
                return str(alias["user_id"])
            if self.vertex(USER_KIND, spelling):
                return spelling
        return given

    def titles(self, items: Iterable[str | None]) -> dict[str, str | None]:
        rows = self.rows("select item_id, title from items where item_id in ($ids)", ids=set(items))
        return {row["item_id"]: row["title"] for row in rows}

    def titled(self, table: pa.Table) -> pa.Table:
        """The table with a title beside each item id."""
        names = [name for name in table.column_names if name.endswith("item_id")]
        titles = self.titles(item for name in names for item in table[name].to_pylist()) if names else {}
        for name in names:
            column = pa.array([titles.get(item) for item in table[name].to_pylist()], pa.string())
            table = table.add_column(
                table.column_names.index(name) + 1, name.replace("item_id", "title"), column
            )
        return table

    def _open(self, name: str) -> None:
        self._unopened.remove(name)
        table = (
            Table(self.out, name).open(self.run.versions.get(name))
            if name in (*self.run.versions, "runs")
            else None
        )
        if table:
            try:
                self._engine.register(f"stored_{name}", table)
            except DeltaError as error:
                raise CobuyError(f"Cannot read {self.out / name} without Spark: {error}") from error
        # A column that is newer than the run is null.
        stored = {field.name for field in table.schema().fields} if table else set()
        columns = ", ".join(
            f'"{f.name}"' if f.name in stored else f'{_null(f.type)} as "{f.name}"' for f in SCHEMAS[name]
        )
        self._engine.execute(
            f"create view {name} as select {columns} {f'from stored_{name}' if table else 'where false'}"
        )


def _null(kind: pa.DataType) -> str:
    return "cast(null as varchar)" if kind == pa.string() else "null"


def _literal(value: Any) -> str:
    match value:
        case None:
            return "null"
        case str():
            # In hexadecimal, no text can be read as SQL.
            return f"arrow_cast(X'{value.encode(errors='replace').hex()}', 'Utf8')"
        case datetime():
            return f"arrow_cast('{value.isoformat()}', 'Timestamp(Microsecond, Some(\"UTC\"))')"
        case int() | float():
            return str(value)
    return ", ".join(map(_literal, value)) or "null"
