"""The files that a path stands for: one file, a glob, a partitioned folder or a Delta table."""

import re
from dataclasses import dataclass, field
from os.path import normpath
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError
from fsspec.implementations.arrow import ArrowFSWrapper
from fsspec.utils import glob_translate
from pyarrow.fs import FileInfo, FileType

from cobuy.errors import CobuyError
from cobuy.store.location import Location

TABLE = "table:"
# Markers, notes and unfinished downloads, which lie beside the data in many folders.
_NOT_DATA = re.compile(
    r"[._~].*|(readme|license)(\..*)?|.*\.(md|crc|md5|tmp|part|partial|toml)", re.IGNORECASE
)


@dataclass(frozen=True)
class File:
    """A file, or a table that Spark must read. `stamp` changes with its content, and is None if unknown."""

    name: str
    size: int = 0
    stamp: str | None = None
    partitions: dict[str, str | None] = field(default_factory=dict)
    delta_table: str | None = None
    book: str | None = None  # the workbook, if this is one of its sheets
    sheet: str | None = None

    @property
    def location(self) -> Location:
        return Location(self.name)

    @property
    def is_table(self) -> bool:
        return self.name.startswith(TABLE) or self.delta_table is not None


def list_files(path: str) -> list[File]:
    if path.startswith(TABLE):
        return [File(path)]
    try:
        files = [file for root, info in _roots(resolved(path)).items() for file in _files_in(root, info)]
    except (OSError, pa.ArrowInvalid, DeltaError) as error:
        raise CobuyError(f"Cannot read {path}: {error}") from error
    if not files:
        raise CobuyError(f"There are no files at {path}. (A catalog table is named as {TABLE}NAME.)")
    return files


def resolved(path: str) -> Location:
    """One address for a file, however the path reaches it."""
    location = Location.of(path)
    return Location(normpath(location.uri)) if location.is_local else location


def matches(pattern: str, name: str) -> bool:
    """Whether the file is the one named, fits the glob, or lies in a folder that does."""
    if name == pattern or name.startswith(f"{pattern}/"):
        return True
    return any(re.match(glob_translate(each), name) for each in (pattern, f"{pattern}/**"))


def open_delta(root: Location, version: int | None = None) -> DeltaTable:
    return DeltaTable(root.uri, version, root.storage_options)


def _roots(location: Location) -> dict[Location, FileInfo]:
    if (info := location.info()).type != FileType.NotFound:
        return {location: info}
    if not (wildcard := re.search(r"[*?\[]", location.path)):
        return {}
    root, start = location.uri.removesuffix(location.path), location.path.rfind("/", 0, wildcard.start()) + 1
    # What a wildcard finds may be a marker or a note, which a path that names it would not be taken for.
    paths = ArrowFSWrapper(location.fs).glob(location.path)
    data = [path for path in paths if not any(map(_NOT_DATA.fullmatch, path[start:].split("/")))]
    return {Location(root + path): Location(root + path).info() for path in data}


def _files_in(root: Location, info: FileInfo) -> list[File]:
    if info.is_file:
        return [File(root.uri, info.size, f"{info.size} {info.mtime_ns}", _partitions(root.parent.uri))]
    # A Delta table's folders also hold removed files, so even one of its partitions is read through its log.
    table = Location(re.sub(r"(/[^/]+=[^/]*)+$", "", root.uri))
    for folder in dict.fromkeys([root, table]):
        if (folder / "_delta_log").exists():
            opened, partitions = open_delta(folder), _partitions(root.uri.removeprefix(folder.uri))
            return [File(root.uri, 0, f"{opened.metadata().id} {opened.version()}", partitions, folder.uri)]
    listing = root.listing()
    if root / "_state" in listing:  # an OUT that lies among the logs
        return []
    data = (entry for entry in listing.items() if not _NOT_DATA.fullmatch(entry[0].name))
    return [file for entry in data for file in _files_in(*entry)]


def _partitions(folder: str) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in folder.split("/") if "=" in part)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}
