"""Text with one basket to a row and no header, as in the classic market basket data sets."""

import csv
import hashlib
import io
from collections.abc import Iterator
from itertools import count

import pyarrow as pa

from cobuy.config.inputs import TextFormat
from cobuy.errors import CobuyError
from cobuy.ingest.layouts.vocabulary import Vocabulary
from cobuy.ingest.readers import delimited, text
from cobuy.ingest.readers.files import File
from cobuy.ingest.readers.source import Piece, Rows, Source

_NAMES = ("basket", "item")
_BOM = "\ufeff"
HINT = "If each row is one basket of products, use --set input.basket_per_row=true."


def inspect(file: File, settings: TextFormat) -> Source:
    head = text.head(file.location, settings.encoding, text.MAX_LINE_BYTES + 1).decode()
    header = delimited.Header(_NAMES, settings.separator or max(delimited.SEPARATORS, key=head.count), 0)
    return Source(file, "baskets", _NAMES, header=header, encoding=settings.encoding, weight=file.size)


def read(piece: Piece, _: Vocabulary) -> Iterator[Rows]:
    source, numbers = piece.source, count(1)
    # Two files' first rows are two orders.
    prefix = hashlib.sha256(source.name.encode()).hexdigest()[:8]
    for block in text.blocks(source.file.location, source.encoding, 0, None):
        baskets = _baskets(block, source.separator)
        ids = [f"{prefix}-{next(numbers)}" for _ in baskets]
        yield source.rows(
            pa.table([pa.array(ids, pa.string()), pa.array(baskets, pa.list_(pa.string()))], _NAMES)
        )


def has_uneven_rows(source: Source) -> bool:
    """Whether many rows are shorter or longer than the first, as baskets are."""
    head = text.head(source.file.location, source.encoding, 1 << 14)
    sizes = [len(basket) for basket in _baskets(head, source.separator)]
    return 5 * sum(size != sizes[0] for size in sizes) > len(sizes)


def _baskets(block: bytes, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(block.decode().removeprefix(_BOM), newline=""), delimiter=separator)
    try:
        return [items for row in rows if (items := list(filter(str.strip, row)))]
    except csv.Error as error:
        raise CobuyError(f"A row cannot be read ({error}). Is a quote not closed?") from error
