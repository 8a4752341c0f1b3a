"""Nested fields of JSON Lines and of Arrow tables, as flat columns with dotted names."""

import json
from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cobuy.ingest.cleaning.values import whole

# Numbers stay text, so that 7 and "007" can share a column and no id is rounded.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def map_entries(maps: pa.Array) -> pa.Array:
    """Maps as lists of (key, value), which more of Arrow's functions take."""
    return maps.cast(pa.list_(pa.struct([maps.type.key_field, maps.type.item_field])))


def field_names(fields: pa.Schema | pa.StructType, prefix: str = "") -> Iterator[str]:
    for field in fields:
        kind = field.type.value_type if is_list(field.type) else field.type
        if pa.types.is_struct(kind):
            yield from field_names(kind, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name + ".*" * pa.types.is_map(kind)  # a map's keys are not in the schema


def flatten(table: pa.Table, wanted: Collection[str]) -> pa.Table:
    """The wanted fields. A field of the structs in a list becomes a list of its own."""
    columns = zip(table.column_names, table.columns, strict=True)
    return pa.table(dict(leaf for name, column in columns for leaf in _leaves(name, whole(column), wanted)))


def _leaves(name: str, column: pa.Array, wanted: Collection[str]) -> Iterator[tuple[str, pa.Array]]:
    if name in wanted:
        yield name, column
    elif pa.types.is_struct(column.type):
        for field, child in zip(column.type, column.flatten(), strict=True):
            yield from _leaves(f"{name}.{field.name}", child, wanted)
    elif is_list(column.type):
        for leaf, values in _leaves(name, column.values, wanted):
            yield leaf, type(column).from_arrays(column.offsets, values)
    elif pa.types.is_map(column.type):
        for path in wanted:
            if path.startswith(f"{name}."):
                key = pa.scalar(path.removeprefix(f"{name}."), column.type.key_type)
                yield path, column if path == f"{name}.*" else pc.map_lookup(column, key, "last")


def parse_json(block: bytes) -> tuple[list[dict[str, Any]], list[str]]:
    """The lines that hold an object, parsed, and the other lines."""
    records, broken = [], []
    for raw in block.splitlines():
        if line := raw.decode().strip().removeprefix("\ufeff"):
            try:
                record = _DECODER.decode(line)
            except (ValueError, RecursionError):
                record = None
            if isinstance(record, dict):
                records.append(record)
            else:
                broken.append(line)
    return records, broken


def json_paths(values: list[Any], prefix: tuple[str, ...] = ()) -> dict[str, tuple[str, ...]]:
    """The keys that lead to each field that any of these records has, by its dotted name."""
    entries = (entry for value in values for entry in (value if isinstance(value, list) else (value,)))
    objects = [entry for entry in entries if isinstance(entry, dict)]
    if not objects:
        return {".".join(prefix): prefix} if prefix else {}
    children: dict[str, list[Any]] = {}
    for entry in objects:
        for key, child in entry.items():
            nested = children.setdefault(key, [])
            if isinstance(child, dict | list):
                nested.append(child)
    return {
        name: path for key in children for name, path in json_paths(children[key], (*prefix, key)).items()
    }


def json_column(records: list[dict[str, Any]], path: tuple[str, ...]) -> pa.Array:
    """A field as text, or as lists of text if any record has it in a list."""
    values = [_follow(record, path) for record in records]
    if not any(isinstance(value, list) for value in values):
        return pa.array(values, pa.string())
    lists = [value if value is None or isinstance(value, list) else [value] for value in values]
    return pa.array(lists, pa.list_(pa.string()))


def _follow(value: Any, path: tuple[str, ...]) -> Any:
    for depth, key in enumerate(path):
        if isinstance(value, list):
            return _follow_each(value, path[depth:])
        value = value.get(key) if isinstance(value, dict) else None
    if value is None or isinstance(value, str):
        return value
    return _follow_each(value, ()) if isinstance(value, list) else json.dumps(value)


def _follow_each(entries: list[Any], path: tuple[str, ...]) -> list[str | None]:
    found = (_follow(entry, path) for entry in entries)
    return [leaf for value in found for leaf in (value if isinstance(value, list) else (value,))]
