"""Which reader a file takes."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from cobuy.config.inputs import Input, TextFormat
from cobuy.errors import CobuyError
from cobuy.ingest.layouts.vocabulary import Vocabulary
from cobuy.ingest.readers import baskets, lines, parquet, text, workbook
from cobuy.ingest.readers.files import File
from cobuy.ingest.readers.source import SAMPLE_ROWS, Piece, Rows, Source, reading

_READERS = {"csv": lines, "json": lines, "parquet": parquet, "sheet": workbook, "baskets": baskets}


def inspect(file: File, vocabulary: Vocabulary, settings: TextFormat) -> list[Source]:
    """Read the start of a file, to learn its format, columns and layout. A workbook has a source per sheet."""
    if file.is_table:
        return [Source(file, "table")]
    with reading(file.name, vocabulary.format_section):
        with text.opened(file.location, "utf-8") as stream:
            start = bytes(stream.read(4))
        if start.startswith(b"\x1f\x8b"):
            raise CobuyError("This is a gzipped file. Name it *.gz.")
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            sources = workbook.inspect(file, vocabulary, settings)
        elif start == b"PAR1":
            sources = [parquet.inspect(file)]
        elif isinstance(settings, Input) and settings.basket_per_row:
            sources = [baskets.inspect(file, settings)]
        else:
            sources = [lines.inspect(file, vocabulary, settings)]
    return [
        replace(s, layout=vocabulary.layout_of(s.names), trims_ids=settings.trim_float_ids)
        for s in sources
        if s.format != "empty"
    ]


def read(piece: Piece, vocabulary: Vocabulary) -> Iterator[Rows]:
    rows: Iterator[Rows] = _READERS[piece.source.format].read(piece, vocabulary)
    return rows


def first_rows(source: Source, vocabulary: Vocabulary) -> pa.Table:
    """A sample, with every column."""
    source = replace(source, roles={})
    with reading(source.name, vocabulary.format_section):
        if source.format in ("csv", "json"):
            return lines.first_rows(source, vocabulary)[:SAMPLE_ROWS]
        if source.format == "parquet":
            batches = parquet.read(source.whole, vocabulary, SAMPLE_ROWS)
        else:
            batches = read(source.whole, vocabulary)
        return next((rows.table[:SAMPLE_ROWS] for rows in batches), pa.table({}))
