"""How object stores differ from a disk. It imports no pyspark, so commands without a JVM can use it."""

import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Protocol

import pyarrow as pa
from pyarrow.fs import FileSystem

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


def whole_file(fs: FileSystem, path: str) -> AbstractContextManager[pa.NativeFile]:
    """A stream to a file that appears whole or not at all."""
    return _uploaded(fs, path) if fs.type_name in ("s3", "gcs") else _drafted(fs, path)


@contextmanager
def _uploaded(fs: FileSystem, path: str) -> Iterator[pa.NativeFile]:
    """Arrow cannot abort an upload, and closing one completes it. So none starts until all is written."""
    content = pa.BufferOutputStream()
    yield content
    with fs.open_output_stream(path, compression=None) as stream:
        stream.write(content.getvalue())


@contextmanager
def _drafted(fs: FileSystem, path: str) -> Iterator[pa.NativeFile]:
    folder = path.rpartition("/")[0]
    draft = f"{folder}/.{uuid.uuid4().hex}.tmp"
    is_azure = fs.type_name == "abfs"  # needs no folders, and not every account can rename
    if not is_azure:
        fs.create_dir(folder)
    try:
        with fs.open_output_stream(draft, compression=None) as stream:
            yield stream
        (fs.copy_file if is_azure else fs.move)(draft, path)
    finally:
        with suppress(OSError):
            fs.delete_file(draft)
