"""A file whose format and columns are known, and its rows, a piece at a time. None of this needs Spark."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq

from cobuy.config.inputs import TextFormat
from cobuy.errors import CobuyError
from cobuy.ingest.layouts.names import Roles, Vocabulary
from cobuy.ingest.readers import delimited, nested, text
from cobuy.ingest.readers.files import File

_ROW_BYTES = 40  # of a typical line, to weigh Parquet against text
_GZIP_RATIO = 5
_BATCH_ROWS = 400_000
_JSON_SEARCH_BYTES = 64 << 20
_BOM = "\ufeff".encode()


@dataclass(frozen=True)
class Source:
    file: File
    format: Literal["csv", "json", "parquet", "table", "empty"]
    names: tuple[str, ...] = ()
    roles: Roles = field(default_factory=dict)
    header: delimited.Header | None = None
    encoding: str = "utf-8"
    weight: int = 0  # roughly its bytes as plain text
    # A piece starts at a byte of text, or at a row group of Parquet. None if the file is read in one piece.
    extent: range | None = None
    day_first: bool = False

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def separator(self) -> str:
        return self.header.separator if self.header else ","


@dataclass(frozen=True)
class Piece:
    source: Source
    start: int = 0
    end: int | None = None


@dataclass(frozen=True)
class Rows:
    """Flat columns under the file's own names, and the lines that could not be parsed."""

    table: pa.Table
    roles: Roles
    malformed: Sequence[str] = ()


@contextmanager
def reading(name: str, section: str) -> Iterator[None]:
    """Turn whatever goes wrong with a file's content into a message that names the file."""
    try:
        yield
    except UnicodeError as error:
        raise CobuyError(
            f"{name} holds bytes that are not valid {_invalid_bytes(error)}. "
            f"Name its encoding, as in --set {section}.encoding=cp1252 or --set {section}.encoding=utf-16."
        ) from error
    except (OSError, pa.ArrowException) as error:
        raise CobuyError(f"Cannot read {name}: {error}") from error
    except CobuyError as error:
        if name not in str(error):
            error.args = (f"{name}: {error}",)
        raise


def _invalid_bytes(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return f"text ({error})"
    return f"{error.encoding.upper()}, at the end of {error.object[max(0, error.start - 30) : error.end]!r}"


def inspect(file: File, vocabulary: Vocabulary, settings: TextFormat) -> Source:
    """Read the start of a file, to learn its format and its columns."""
    if file.is_table:
        return Source(file, "table")
    with reading(file.name, vocabulary.format_section):
        start = _first_bytes(file)
        if start.startswith(b"PAR1"):
            source = _parquet(file)
        elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
            raise CobuyError("This is an archive or a workbook. Save it as CSV, or name a gzipped file *.gz.")
        else:
            source = _text(file, vocabulary, settings)
        return source if source.format == "empty" else with_columns(source, source.names, vocabulary)


def with_columns(source: Source, names: Sequence[str], vocabulary: Vocabulary) -> Source:
    partitions = [key for key in source.file.partitions if key not in names]
    return replace(source, names=tuple(names), roles=vocabulary.roles(source.name, names, partitions))


def _first_bytes(file: File) -> bytes:
    location = file.location
    with location.fs.open_input_stream(location.path, compression=text.compression(location)) as stream:
        return bytes(stream.read(4))


def _parquet(file: File) -> Source:
    with file.location.fs.open_input_file(file.location.path) as stream:
        parquet = pq.ParquetFile(stream)
        names = tuple(nested.field_names(parquet.schema_arrow))
        weight = parquet.metadata.num_rows * _ROW_BYTES
        return Source(file, "parquet", names, weight=weight, extent=range(parquet.num_row_groups))


def _text(file: File, vocabulary: Vocabulary, settings: TextFormat) -> Source:
    location, encoding = file.location, settings.encoding
    head = text.head(location, encoding, 1 << 14)
    if head.count(b"\n") < 100:
        head = text.head(location, encoding, text.MAX_LINE_BYTES + 1)
    skip = len(_BOM) if head.startswith(_BOM) else 0
    head = head[skip:]
    if not head.strip():
        for block in text.blocks(location, encoding, skip, None):
            if block.strip():
                raise CobuyError("Its first 1 MiB is blank.")
        return Source(file, "empty")
    weight = file.size * (_GZIP_RATIO if text.compression(location) else 1)
    if head.lstrip().startswith(b"{") or ".json" in location.name.lower():
        records, _ = nested.parse_json(text.head(location, encoding, text.MAX_LINE_BYTES + 1))
        if not records:
            raise CobuyError("JSON must have one object on each line. `jq -c '.[]'` converts an array.")
        source = Source(file, "json", _json_names(file, records, vocabulary, encoding))
    else:
        header = delimited.find_header(head, vocabulary, settings)
        source = Source(file, "csv", header.names, header=replace(header, end=header.end + skip))
    extent = range(whole_file(source).start, file.size) if text.can_seek(location, encoding) else None
    return replace(source, encoding=encoding, weight=weight, extent=extent)


def _json_names(file: File, first: list[dict], vocabulary: Vocabulary, encoding: str) -> tuple[str, ...]:
    """The first records' fields, and those of more records for as long as a needed one is missing."""
    names = nested.json_paths(first)
    later = islice(text.blocks(file.location, encoding, 0, None), _JSON_SEARCH_BYTES // text.BLOCK_BYTES)
    while not vocabulary.is_satisfied(list(names)) and (block := next(later, None)):
        names |= nested.json_paths(nested.parse_json(block)[0])
    return tuple(names)


def whole_file(source: Source) -> Piece:
    return Piece(source, source.header.end if source.header else 0)


def pieces(source: Source, piece_bytes: int) -> list[Piece]:
    # An order's status stands on its first row alone, so such a file is read whole.
    if not source.extent or "status" in source.roles:
        return [whole_file(source)]
    starts = list(
        source.extent[:: math.ceil(len(source.extent) / math.ceil(source.weight / piece_bytes or 1))]
    )
    return [Piece(source, start, end) for start, end in zip(starts, [*starts[1:], None], strict=True)]


def read(piece: Piece, vocabulary: Vocabulary) -> Iterator[Rows]:
    source = piece.source
    if source.format == "parquet":
        with source.file.location.fs.open_input_file(source.file.location.path) as stream:
            parquet = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
            groups = range(parquet.num_row_groups)[piece.start : piece.end]
            columns = top_columns(source, parquet.schema_arrow.names, vocabulary)
            for batch in parquet.iter_batches(_BATCH_ROWS, groups, columns, use_threads=False):
                yield arrow_rows(source, pa.table(batch), vocabulary)
        return
    blocks = text.blocks(source.file.location, source.encoding, piece.start, piece.end)
    if source.header:
        for table, ragged in delimited.parse(blocks, source.header):
            yield _rows(source, table, ragged)
    elif source.format == "json":
        for block in blocks:
            yield _json_rows(source, block, vocabulary)


def top_columns(source: Source, names: Sequence[str], vocabulary: Vocabulary) -> list[str]:
    """The columns that hold the fields which are needed."""
    wanted = _wanted(source, vocabulary)
    return [name for name in names if any(f"{path}.".startswith(f"{name}.") for path in wanted)]


def arrow_rows(source: Source, table: pa.Table, vocabulary: Vocabulary) -> Rows:
    return _rows(source, nested.flatten(table, _wanted(source, vocabulary)))


def _wanted(source: Source, vocabulary: Vocabulary) -> list[str]:
    names = source.roles.values() if vocabulary.is_log else source.names
    return [
        name for name in dict.fromkeys(names) if name in source.names or name not in source.file.partitions
    ]


def _json_rows(source: Source, block: bytes, vocabulary: Vocabulary) -> Rows:
    records, broken = nested.parse_json(block)
    paths = nested.json_paths(records)
    # A field may first appear far into the file, as an order's number does after many views.
    source = with_columns(source, list(dict.fromkeys([*source.names, *paths])), vocabulary)
    columns = {
        name: nested.json_column(records, paths.get(name, (name,))) for name in _wanted(source, vocabulary)
    }
    return _rows(source, pa.table(columns), broken)


def _rows(source: Source, table: pa.Table, malformed: Sequence[str] = ()) -> Rows:
    for key, value in source.file.partitions.items():
        if key not in table.column_names and (key in source.roles.values() or "user" not in source.roles):
            table = table.append_column(key, pa.repeat(pa.scalar(value, pa.string()), table.num_rows))
    return Rows(table, source.roles, malformed)
