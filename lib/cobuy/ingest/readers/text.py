"""Text files as blocks of whole lines, in UTF-8."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from cobuy.errors import CobuyError
from cobuy.store.location import Location

MAX_LINE_BYTES = 1 << 20
BLOCK_BYTES = 16 << 20
_COMPRESSIONS = {"gz": "gzip", "gzip": "gzip", "bz2": "bz2", "zst": "zstd"}
_LINE_END = re.compile(rb"[\r\n]")


def compression(file: Location) -> str | None:
    return _COMPRESSIONS.get(file.name.rpartition(".")[2].lower())


def can_seek(file: Location, encoding: str) -> bool:
    """Whether a task can start reading in the middle of the file."""
    return compression(file) is None and _is_utf8(encoding)


def head(file: Location, encoding: str, size: int) -> bytes:
    """The whole lines among the file's first bytes."""
    with opened(file, encoding) as stream:
        start = bytes(stream.read(size))
    return start[: _after_last_line(start)] if len(start) == size else start


def blocks(file: Location, encoding: str, start: int, end: int | None) -> Iterator[bytes]:
    """The lines that begin in a range of bytes. A file that cannot seek is read from `start` to its end."""
    block = rest = b""
    for chunk in _chunks(file, encoding, start, end):
        if block:
            yield block
        block = rest + chunk
        cut = _after_last_line(block)
        block, rest = block[:cut], block[cut:]
        check_lines(rest)
        check_lines(block)
    yield block + rest + b"\n"


def check_lines(block: bytes) -> None:
    start = 0
    while len(block) - start > MAX_LINE_BYTES:
        end = start + MAX_LINE_BYTES + 1
        after = max(block.rfind(b"\n", start, end), block.rfind(b"\r", start, end)) + 1
        if not after:
            raise CobuyError(
                f"A line is longer than the limit of 1 MiB. It begins {excerpt(block[start:end])}."
            )
        start = after


def excerpt(line: bytes) -> str:
    return repr(line[:80].decode(errors="ignore"))


def _chunks(file: Location, encoding: str, start: int, end: int | None) -> Iterator[bytes]:
    if not can_seek(file, encoding):
        with opened(file, encoding) as stream:
            stream.read(start)
            yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
        return
    with file.fs.open_input_file(file.path) as stream:
        start = _line_start(stream, start)
        end = stream.size() if end is None else _line_start(stream, end)
        for offset in range(start, end, BLOCK_BYTES):
            yield stream.read_at(min(BLOCK_BYTES, end - offset), offset)


def _line_start(stream: pa.NativeFile, offset: int) -> int:
    """Where the first line at or after this offset begins."""
    if offset == 0:
        return 0
    ahead = stream.read_at(MAX_LINE_BYTES + 1, offset - 1)
    check_lines(ahead)
    found = _LINE_END.search(ahead)
    return offset + found.start() if found else stream.size()


@contextmanager
def opened(file: Location, encoding: str) -> Iterator[pa.NativeFile]:
    with file.fs.open_input_stream(file.path, compression=compression(file)) as stream:
        yield stream if _is_utf8(encoding) else pa.transcoding_input_stream(stream, encoding, "utf-8")


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def _after_last_line(block: bytes) -> int:
    newline = block.rfind(b"\n")
    return max(newline, block.rfind(b"\r", newline + 1)) + 1
