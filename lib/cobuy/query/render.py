"""Tables as text: aligned for a terminal, or as CSV or JSON. Whatever a cell holds, it stays text."""

import csv
import io
import json
import math
import re
from datetime import datetime
from typing import Any

import pyarrow as pa
from rich.cells import cell_len

# Control characters drive a terminal, and direction overrides reorder the rest of a line.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# A spreadsheet runs a cell that starts so, unless it is a plain number.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)\s*[=+\-@]")


def render(table: pa.Table, format: str = "table") -> str:
    """A table in the format `table`, `csv` or `json`, without a final line break."""
    if format == "json":
        return json.dumps(records(table), indent=1)
    return _csv(table) if format == "csv" else _aligned(table)


def records(table: pa.Table) -> list[dict[str, Any]]:
    """The rows, as values that JSON can hold."""
    return [dict(zip(table.column_names, row, strict=True)) for row in _rows(table)]


def printable(text: str) -> str:
    """Text that is safe to print, with control characters spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def _rows(table: pa.Table) -> list[list[Any]]:
    columns = [column.to_pylist(maps_as_pydicts="lossy") for column in table.columns]
    return [[_plain(value) for value in row] for row in zip(*columns, strict=True)]


def _plain(value: Any) -> Any:
    match value:
        case float():
            return value if math.isfinite(value) else None
        case None | str() | int():
            return value
        case list():
            return [_plain(part) for part in value]
        case dict():
            return {key: _plain(part) for key, part in value.items()}
        case datetime():
            return value.isoformat().replace("+00:00", "Z")
    return str(value)


def _csv(table: pa.Table) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, list | dict):
            return printable(json.dumps(value, ensure_ascii=False))
        if not isinstance(value, str):
            return value
        text = "\n".join(map(printable, value.split("\n")))
        return f"'{text}" if _FORMULA.match(text) else text

    sink = io.StringIO()
    csv.writer(sink, lineterminator="\n").writerows(
        map(cell, row) for row in [table.column_names, *_rows(table)]
    )
    return sink.getvalue().removesuffix("\n")


def _aligned(table: pa.Table) -> str:
    lines = [[printable(_short(value)) for value in row] for row in [table.column_names, *_rows(table)]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    numeric = [pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in table.schema.types]
    lines.insert(1, ["-" * width for width in widths])

    def pad(text: str, width: int, right: bool) -> str:
        gap = " " * (width - cell_len(text))
        return gap + text if right else text + gap

    return "\n".join("  ".join(map(pad, line, widths, numeric)).rstrip() for line in lines)


def _short(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float() if value.is_integer() or abs(value) >= 1000:
            return f"{value:.0f}"
        case float():
            return f"{value:.4f}" if 0.0001 <= abs(value) < 10 else f"{value:.4g}"
        case list():
            return ", ".join(map(_short, value))
        case dict():
            return "; ".join(f"{key} {_short(part)}" for key, part in value.items())
    return str(value)
