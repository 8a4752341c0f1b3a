"""Excel and OpenDocument workbooks. A sheet is spelled out as CSV, and then read like any other."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from cobuy.config.inputs import TextFormat
from cobuy.errors import CobuyError
from cobuy.ingest.layouts.names import listed
from cobuy.ingest.layouts.vocabulary import Vocabulary
from cobuy.ingest.readers import delimited, text
from cobuy.ingest.readers.files import File
from cobuy.ingest.readers.source import Piece, Rows, Source


def inspect(file: File, vocabulary: Vocabulary, settings: TextFormat) -> list[Source]:
    sheets, sources = _sheets(file.location.uri, file.stamp), []
    if settings.sheet and settings.sheet not in sheets:
        raise CobuyError(f"There is no sheet {settings.sheet}. Its sheets are {listed(list(sheets))}.")
    for place, (name, content) in enumerate(sheets.items()):
        if settings.sheet in (None, name) and content.strip(b'",\r\n'):
            head = content[: content.rfind(b"\n", 0, text.MAX_LINE_BYTES) + 1]
            header = delimited.find_header(head, vocabulary, settings.model_copy(update={"separator": ","}))
            sheet = replace(
                file, name=f"{file.name}/{name}" if place else file.name, sheet=name, book=file.name
            )
            sources.append(Source(sheet, "sheet", header.names, header=header, weight=len(content)))
    return sources


def read(piece: Piece, _: Vocabulary) -> Iterator[Rows]:
    source, file = piece.source, piece.source.file
    assert source.header and file.book and file.sheet
    content = _sheets(file.book, file.stamp)[file.sheet][piece.start :]
    return (source.rows(table, ragged) for table, ragged in delimited.parse([content], source.header))


@lru_cache(maxsize=2)  # a workbook can only be parsed whole, which takes seconds
def _sheets(path: str, _stamp: str | None) -> dict[str, bytes]:
    with text.opened(File(path).location, "utf-8") as stream:
        content = io.BytesIO(stream.read())
    try:
        book = CalamineWorkbook.from_filelike(content)
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        return {name: _as_csv(book.get_sheet_by_name(name, load_merged_cells=False)) for name in shown}
    except CalamineError as error:
        raise CobuyError(
            f"This is an archive, or a workbook that cannot be read ({error}). Save it as CSV."
        ) from error


def _as_csv(sheet: CalamineSheet) -> bytes:
    content = io.StringIO()
    # A sheet holds every number as a float, and the id 17850 is not 17850.0.
    csv.writer(content).writerows(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in (sheet.iter_rows() if sheet.end else ())
    )
    return content.getvalue().encode()
