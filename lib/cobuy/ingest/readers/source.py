"""A file whose format and columns are known, its pieces, and their rows."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa

from cobuy.errors import CobuyError
from cobuy.ingest.layouts.layout import Layout
from cobuy.ingest.layouts.names import Roles, all_named, columns_of
from cobuy.ingest.readers import delimited, nested
from cobuy.ingest.readers.files import File

SAMPLE_ROWS = 5000


@dataclass(frozen=True)
class Source:
    file: File
    format: Literal["csv", "json", "parquet", "sheet", "baskets", "table", "joined", "empty"]
    names: tuple[str, ...] = ()
    layout: Layout = field(default_factory=Layout)
    roles: Roles = field(default_factory=dict)  # of a log, once they are chosen. Without any, all is read.
    header: delimited.Header | None = None
    encoding: str = "utf-8"
    weight: int = 0  # roughly its bytes as plain text
    # A piece starts at a byte of text, or at a row group of Parquet. None if the file is read in one piece.
    extent: range | None = None
    day_first: bool = False
    trims_ids: bool = False  # whether 17850.0 may be the id 17850
    guests: frozenset[str] = frozenset()  # the user ids that the rows have shown to be placeholders
    parts: tuple["Part", ...] = ()  # of a joined source: its lines, and then what is joined to them

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def separator(self) -> str:
        return self.header.separator if self.header else ","

    @property
    def whole(self) -> "Piece":
        return Piece(self, self.header.end if self.header else 0)

    @property
    def partitions(self) -> list[str]:
        return [key for key in self.file.partitions if key not in self.names and not self.file.is_table]

    def pieces(self, piece_bytes: int) -> list["Piece"]:
        # A row that inherits values may lie far from the row that has them.
        if not self.extent or self.layout.inherit:
            return [self.whole]
        starts = list(self.extent[:: math.ceil(len(self.extent) / math.ceil(self.weight / piece_bytes or 1))])
        return [Piece(self, start, end) for start, end in zip(starts, [*starts[1:], None], strict=True)]

    def needed_fields(self) -> list[str]:
        if not self.roles:
            return list(dict.fromkeys(self.names))
        keys = all_named(self.layout.inherit.by, self.names) if self.layout.inherit else ()
        return [name for name in columns_of(self.roles | {"inherit": keys}) if name not in self.partitions]

    def top_columns(self, names: Sequence[str]) -> list[str]:
        """The columns that hold the needed fields."""
        needed = self.needed_fields()
        return [name for name in names if any(f"{path}.".startswith(f"{name}.") for path in needed)]

    def arrow_rows(self, table: pa.Table) -> "Rows":
        return self.rows(nested.flatten(table, self.needed_fields()))

    def rows(self, table: pa.Table, malformed: Sequence[str] = ()) -> "Rows":
        for key in self.partitions:
            if not self.roles or key in columns_of(self.roles):
                value = pa.scalar(self.file.partitions[key], pa.string())
                table = table.append_column(key, pa.repeat(value, table.num_rows))
        return Rows(table, self.roles, malformed)


@dataclass(frozen=True)
class Part:
    """Files of one kind in a joined source. Their `key` matches the `column` of the parts before them."""

    sources: tuple[Source, ...]
    names: dict[str, str]  # each column that is taken, and its name in the joined rows
    key: str = ""
    column: str = ""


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
