"""How object stores differ from a disk. It imports no pyspark, so commands without a JVM can use it."""

import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Protocol

import pyarrow as pa
from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType

from cobuy.spark import azure, s3


class Store(Protocol):
    """A module that points each of the three clients at the same place."""

    def file_system(self, root: str) -> FileSystem:
        """Arrow's client for SCHEME://HOST."""

    def storage_options(self, fs: FileSystem) -> dict[str, str]:
        """The options of delta-rs."""

    def hadoop_settings(self, address: str) -> dict[str, str]:
        """The settings of Spark's own readers and writers."""

    def executor_variables(self) -> dict[str, str]:
        """What Python needs in the executors' environment, but for credentials."""


_STORES: dict[str, Store] = {"s3": s3, "s3a": s3, "abfs": azure, "abfss": azure}


def store_of(address: str) -> Store | None:
    scheme, separator, _ = address.partition("://")
    return _STORES.get(scheme) if separator else None


def file_info(fs: FileSystem, path: str) -> FileInfo:
    return _corrected(fs, fs.get_file_info(path))


def list_folder(fs: FileSystem, path: str, recursive: bool) -> list[FileInfo]:
    """In order of path. A missing folder holds nothing."""
    found = fs.get_file_info(FileSelector(path, allow_not_found=True, recursive=recursive))
    return sorted((_corrected(fs, info) for info in found), key=lambda info: info.path)


def delete_folder(fs: FileSystem, path: str) -> None:
    _drop_marker(fs, path)
    with suppress(FileNotFoundError):  # some stores list an empty folder that they cannot delete
        fs.delete_dir(path)


def copy_file(fs: FileSystem, source: str, target: str) -> None:
    _drop_marker(fs, target.rpartition("/")[0])
    fs.copy_file(source, target)


def whole_file(fs: FileSystem, path: str) -> AbstractContextManager[pa.NativeFile]:
    """A stream to a file that appears whole or not at all."""
    return _uploaded(fs, path) if fs.type_name in ("s3", "gcs") else _drafted(fs, path)


@contextmanager
def _uploaded(fs: FileSystem, path: str) -> Iterator[pa.NativeFile]:
    """Arrow cannot abort an upload, and closing one completes it. So none starts until all is written."""
    content = pa.BufferOutputStream()
    yield content
    with _open(fs, path, path) as stream:
        stream.write(content.getvalue())


@contextmanager
def _drafted(fs: FileSystem, path: str) -> Iterator[pa.NativeFile]:
    folder = path.rpartition("/")[0]
    draft = f"{folder}/.{uuid.uuid4().hex}.tmp"
    is_azure = _is_azure(fs)  # needs no folders, and not every account can rename
    if not is_azure:
        fs.create_dir(folder)
    try:
        with _open(fs, draft, path) as stream:
            yield stream
        copy_file(fs, draft, path) if is_azure else fs.move(draft, path)
    finally:
        with suppress(OSError):
            fs.delete_file(draft)


def _open(fs: FileSystem, path: str, final_path: str) -> pa.NativeFile:
    """A browser downloads an object, and does not show it, unless the store gives its type."""
    metadata = {"Content-Type": "text/html; charset=utf-8"} if final_path.endswith(".html") else None
    return fs.open_output_stream(path, compression=None, metadata=metadata)


def _is_azure(fs: FileSystem) -> bool:
    return bool(fs.type_name == "abfs")


def _is_marker(fs: FileSystem, info: FileInfo) -> bool:
    """On Azure's flat accounts Hadoop marks a folder with an empty blob, which Arrow lists as a file."""
    if not (_is_azure(fs) and info.is_file and info.size == 0):
        return False
    try:
        fs.open_input_file(info.path).close()
    except FileNotFoundError:  # deleted since it was listed
        return False
    except OSError as error:
        if "Not a regular file" not in str(error):  # Arrow reads the mark, but tells of it only here
            raise
        return True
    return False


def _corrected(fs: FileSystem, info: FileInfo) -> FileInfo:
    return FileInfo(info.path, FileType.Directory) if _is_marker(fs, info) else info


def _drop_marker(fs: FileSystem, folder: str) -> None:
    """Arrow would take it for a file in the way. A folder with files in it needs none."""
    if _is_azure(fs) and _is_marker(fs, fs.get_file_info(folder)):
        with suppress(FileNotFoundError):  # another task was first
            fs.delete_file(folder)
