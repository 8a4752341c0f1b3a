"""The files that a path stands for: one file, a glob, a partitioned folder or a Delta table."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from os.path import normpath
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError
from pyarrow.fs import FileInfo, FileType

from cobuy.errors import CobuyError
from cobuy.store.location import Location

TABLE = "table:"
_WILDCARD = re.compile(r"[*?\[]")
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

    @property
    def location(self) -> Location:
        return Location(self.name)

    @property
    def is_table(self) -> bool:
        return self.name.startswith(TABLE) or self.name == self.delta_table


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
    return _fits(pattern.split("/"), name.split("/"))


def _fits(pattern: list[str], parts: list[str]) -> bool:
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _fits(pattern[1:], parts) or _fits(pattern, parts[1:])
    return fnmatchcase(parts[0], pattern[0]) and _fits(pattern[1:], parts[1:])


def _roots(location: Location) -> dict[Location, FileInfo]:
    if (info := location.info()).type != FileType.NotFound:
        return {location: info}
    if not _WILDCARD.search(location.uri):
        return {}
    parent = location.parent
    folders = [folder for folder, info in _roots(parent).items() if not info.is_file]
    if location.name == "**":
        below = {path: info for folder in folders for path, info in folder.listing(recursive=True).items()}
        return {folder: folder.info() for folder in folders} | {
            p: i for p, i in below.items() if not i.is_file
        }
    found = (entry for folder in folders for entry in folder.listing().items())
    return {
        p: info for p, info in found if fnmatchcase(p.name, location.name) and not _NOT_DATA.fullmatch(p.name)
    }


def _files_in(root: Location, info: FileInfo) -> list[File]:
    if info.is_file:
        return [File(root.uri, info.size, f"{info.size} {info.mtime_ns}", _partitions(root))]
    listing = root.listing()
    if root / "_delta_log" in listing:
        return _delta_files(root)
    if root / "_work" in listing or root / "_ingest" in listing:  # an OUT that lies among the logs
        return []
    data = (entry for entry in listing.items() if not _NOT_DATA.fullmatch(entry[0].name))
    return [file for entry in data for file in _files_in(*entry)]


def _partitions(file: Location) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in file.parent.uri.split("/") if "=" in part)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


def _delta_files(root: Location) -> list[File]:
    table = DeltaTable(root.uri)
    protocol = table.protocol()
    features = set(protocol.reader_features or ["columnMapping"] * (protocol.min_reader_version == 2))
    if features - {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}:
        # With deletion vectors or renamed columns, the Parquet files alone would mislead.
        return [File(root.uri, stamp=f"{table.metadata().id} {table.version()}", delta_table=root.uri)]
    keys = table.metadata().partition_columns
    actions = pa.table(table.get_add_actions(flatten=True))
    values = {key: actions[f"partition.{key}"].cast(pa.string()).to_pylist() for key in keys}
    paths, sizes = (actions[name].to_pylist() for name in ("path", "size_bytes"))
    return [
        File((root / unquote(path)).uri, size, str(size), {key: values[key][row] for key in keys}, root.uri)
        for row, (path, size) in enumerate(zip(paths, sizes, strict=True))
    ]
