"""CSV and JSON Lines, a block of lines at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from cobuy.config.inputs import TextFormat
from cobuy.errors import CobuyError
from cobuy.ingest.layouts.columns import Columns
from cobuy.ingest.layouts.vocabulary import Vocabulary
from cobuy.ingest.readers import delimited, nested, text
from cobuy.ingest.readers.files import File
from cobuy.ingest.readers.source import Piece, Rows, Source

_GZIP_RATIO = 5
_JSON_SEARCH_BYTES = 64 << 20
_BOM = "\ufeff".encode()


def inspect(file: File, vocabulary: Vocabulary, settings: TextFormat) -> Source:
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
    extent = range(source.whole.start, file.size) if text.can_seek(location, encoding) else None
    return replace(source, encoding=encoding, weight=weight, extent=extent)


def read(piece: Piece, vocabulary: Vocabulary) -> Iterator[Rows]:
    source = piece.source
    blocks = text.blocks(source.file.location, source.encoding, piece.start, piece.end)
    if source.header:
        return (source.rows(table, ragged) for table, ragged in delimited.parse(blocks, source.header))
    return (_json_rows(source, block, vocabulary) for block in blocks)


def first_rows(source: Source, vocabulary: Vocabulary) -> pa.Table:
    head = text.head(source.file.location, source.encoding, text.MAX_LINE_BYTES + 1) + b"\n"
    if source.header:
        return next(delimited.parse([head[source.header.end :]], source.header))[0]
    return _json_rows(source, head, vocabulary).table


def _json_names(file: File, first: list[dict], vocabulary: Vocabulary, encoding: str) -> tuple[str, ...]:
    """The first records' fields, and those of more records for as long as a needed one is missing."""
    names = nested.json_paths(first)
    later = islice(text.blocks(file.location, encoding, 0, None), _JSON_SEARCH_BYTES // text.BLOCK_BYTES)
    while not vocabulary.is_satisfied(list(names)) and (block := next(later, None)):
        names |= nested.json_paths(nested.parse_json(block)[0])
    return tuple(names)


def _json_rows(source: Source, block: bytes, vocabulary: Vocabulary) -> Rows:
    records, broken = nested.parse_json(block)
    paths = nested.json_paths(records)
    # A field may first appear far into the file, as an order's number does after many views.
    if new := [name for name in paths if name not in source.names]:
        source = replace(source, names=(*source.names, *new))
        if source.roles:
            roles = Columns(source.name, source.names, source.layout, vocabulary).extend(source.roles, new)
            source = replace(source, roles=roles)
    columns = {name: nested.json_column(records, paths.get(name, (name,))) for name in source.needed_fields()}
    return source.rows(pa.table(columns), broken)
