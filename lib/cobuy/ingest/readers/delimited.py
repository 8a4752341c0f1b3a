"""CSV and its kin: finding the header, and parsing blocks of lines."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cobuy.config.inputs import TextFormat
from cobuy.errors import CobuyError
from cobuy.ingest.layouts.vocabulary import Vocabulary
from cobuy.ingest.readers.text import MAX_LINE_BYTES, excerpt

SEPARATORS = ",\t;|"
_HEADER_WITHIN_ROWS = 50
_TITLE_FIELDS = 2


class OpenQuoteError(CobuyError):
    """A quoted field is still open where the text ends, or has swallowed other rows."""

    def __init__(self, row: bytes) -> None:
        super().__init__(
            f"A quote in {excerpt(row)} is not closed within the row limit of 1 MiB. Close or remove it."
        )


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    separator: str
    end: int  # the offset of the first row of data


def find_header(head: bytes, vocabulary: Vocabulary, settings: TextFormat) -> Header:
    """The first row that names the required columns. Failing that, the likeliest row, for the message."""
    lines = list(islice(io.StringIO(head.decode(), newline=""), 10 * _HEADER_WITHIN_ROWS))
    separators = settings.separator or SEPARATORS
    if settings.header:
        return _given_header(lines, separators, tuple(settings.header))
    seen = []
    for separator in separators:
        for row in _candidates(_rows(lines, separator)):
            if _filled(row) > 1 and vocabulary.recognized(row.names) == len(vocabulary.required):
                return row
            seen.append(row)
    return max(
        seen, key=lambda row: (vocabulary.recognized(row.names), _filled(row)), default=Header((), ",", 0)
    )


def _candidates(rows: Iterable[Header]) -> Iterator[Header]:
    """A title has few fields. Below a row as full as itself, a row is data, even if a cell says "Product"."""
    widest = 0
    for row in rows:
        if _filled(row) > widest or widest <= _TITLE_FIELDS:
            yield row
        widest = max(widest, _filled(row))


def _filled(row: Header) -> int:
    return sum(map(bool, row.names))


def _rows(lines: list[str], separator: str) -> Iterator[Header]:
    reader = csv.reader(lines, delimiter=separator)
    with suppress(csv.Error):  # under the wrong separator, a field can outgrow the parser's limit
        for row in islice(filter(None, reader), _HEADER_WITHIN_ROWS):
            end = len("".join(lines[: reader.line_num]).encode())
            yield Header(tuple(name.strip() for name in row), separator, end)


def _given_header(lines: list[str], separators: str, names: tuple[str, ...]) -> Header:
    fitting = {
        mark: [row for row in _rows(lines, mark) if len(row.names) == len(names)] for mark in separators
    }
    separator = max(fitting, key=lambda mark: len(fitting[mark]))
    if not fitting[separator]:
        raise CobuyError(f"The header in the settings has {len(names)} columns, but no row has as many.")
    return Header(names, separator, 0)


def parse(blocks: Iterable[bytes], header: Header) -> Iterator[tuple[pa.Table, list[str]]]:
    """Each block's rows as text, and its rows that have another number of fields."""
    # A block may end inside a quoted field. This last line closes any open quote and has too many fields
    # either way, so the parser hands it back, behind whatever belongs to an unfinished row.
    probe = 'x"' + header.separator * len(header.names)
    unfinished = b""
    for block in blocks:
        block = unfinished + block
        block.decode()  # raises on invalid bytes, also in rows that are set aside
        _check_quotes(block, header.separator)
        table, ragged = _parse_block(block + probe.encode(), header)
        unfinished = ragged.pop().removesuffix(probe).encode()
        if len(unfinished) > MAX_LINE_BYTES:
            raise OpenQuoteError(unfinished)
        yield table, [row for row in ragged if row.strip(f' \t"{header.separator}\x1a')]
    if unfinished:
        raise OpenQuoteError(unfinished)


def _check_quotes(block: bytes, separator: str) -> None:
    """Catch a stray quote that runs on over whole rows, until the opening quote of a later field ends it."""
    if b'"' not in block:
        return
    ends, quoted = rf"\x{ord(separator):02x}\r\n", '(?:[^"]|"")*'
    field = f'(?:(?:"{quoted}")?(?:[^"{ends}][^{ends}]*)?[{ends}])'
    pattern = rf'^{field}*(?P<rest>"{quoted}[\r\n]{quoted}" *[^" {ends}])'
    cell = pa.array([block], pa.binary())
    if pc.match_substring_regex(cell, pattern)[0].as_py():
        raise OpenQuoteError(pc.extract_regex(cell, pattern)[0]["rest"].as_py())


def _parse_block(block: bytes, header: Header) -> tuple[pa.Table, list[str]]:
    ragged: list[str] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row.text)
        return "skip"

    places = [str(place) for place in range(len(header.names))]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(block),
        pyarrow.csv.ReadOptions(column_names=places, use_threads=False, block_size=len(block) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=header.separator, newlines_in_values=True, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string()), check_utf8=False),
    )
    return table.rename_columns(header.names), ragged
