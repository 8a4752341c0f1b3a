"""A file whose format and columns are known, its pieces, and their rows."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

import pyarrow as pa

from cobuy.errors import CobuyError
from cobuy.ingest.layouts.names import Roles, Vocabulary
from cobuy.ingest.readers import delimited, nested
from cobuy.ingest.readers.files import File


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

    @property
    def whole(self) -> "Piece":
        return Piece(self, self.header.end if self.header else 0)

    def pieces(self, piece_bytes: int) -> list["Piece"]:
        # An order's status stands on its first row alone, so such a file is read whole.
        if not self.extent or "status" in self.roles:
            return [self.whole]
        starts = list(self.extent[:: math.ceil(len(self.extent) / math.ceil(self.weight / piece_bytes or 1))])
        return [Piece(self, start, end) for start, end in zip(starts, [*starts[1:], None], strict=True)]

    def with_columns(self, names: Sequence[str], vocabulary: Vocabulary) -> "Source":
        partitions = [key for key in self.file.partitions if key not in names]
        return replace(self, names=tuple(names), roles=vocabulary.roles(self.name, names, partitions))

    def needed_fields(self, vocabulary: Vocabulary) -> list[str]:
        names = dict.fromkeys(self.roles.values() if vocabulary.is_log else self.names)
        return [name for name in names if name in self.names or name not in self.file.partitions]

    def top_columns(self, names: Sequence[str], vocabulary: Vocabulary) -> list[str]:
        """The columns that hold the needed fields."""
        needed = self.needed_fields(vocabulary)
        return [name for name in names if any(f"{path}.".startswith(f"{name}.") for path in needed)]

    def arrow_rows(self, table: pa.Table, vocabulary: Vocabulary) -> "Rows":
        return self.rows(nested.flatten(table, self.needed_fields(vocabulary)))

    def rows(self, table: pa.Table, malformed: Sequence[str] = ()) -> "Rows":
        for key, value in self.file.partitions.items():
            if key not in table.column_names and (key in self.roles.values() or "user" not in self.roles):
                table = table.append_column(key, pa.repeat(pa.scalar(value, pa.string()), table.num_rows))
        return Rows(table, self.roles, malformed)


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
