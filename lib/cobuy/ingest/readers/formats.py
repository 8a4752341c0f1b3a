"""Which reader a file takes."""

from collections.abc import Iterator

from cobuy.config.inputs import TextFormat
from cobuy.errors import CobuyError
from cobuy.ingest.layouts.names import Vocabulary
from cobuy.ingest.readers import lines, parquet, text
from cobuy.ingest.readers.files import File
from cobuy.ingest.readers.source import Piece, Rows, Source, reading


def inspect(file: File, vocabulary: Vocabulary, settings: TextFormat) -> Source:
    """Read the start of a file, to learn its format and its columns."""
    if file.is_table:
        return Source(file, "table")
    with reading(file.name, vocabulary.format_section):
        with text.opened(file.location, "utf-8") as stream:
            start = bytes(stream.read(4))
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
            raise CobuyError("This is an archive or a workbook. Save it as CSV, or name a gzipped file *.gz.")
        source = parquet.inspect(file) if start == b"PAR1" else lines.inspect(file, vocabulary, settings)
        return source if source.format == "empty" else source.with_columns(source.names, vocabulary)


def read(piece: Piece, vocabulary: Vocabulary) -> Iterator[Rows]:
    return (parquet if piece.source.format == "parquet" else lines).read(piece, vocabulary)
