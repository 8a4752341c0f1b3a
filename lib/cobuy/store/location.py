"""A file or folder on any file system, local or not."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileInfo, FileSystem, FileType, LocalFileSystem

from cobuy.errors import CobuyError
from cobuy.spark import stores

# A password before the host (a port is none), or a query such as a signature.
_PASSWORD = re.compile(r"""(?<=://)[^/:@\s"]*:(?!\d+/)[^@\s"]*@""")
_QUERY = re.compile(r"""(://[^\s"?]*)\?[^\s"=/]+=[^\s"\\]*""")


def without_secrets(text: str) -> str:
    """The text, with the credentials taken out of any URL in it."""
    return _QUERY.sub(r"\1?***", _PASSWORD.sub("***@", text))


@cache
def _file_system(root: str) -> FileSystem:
    try:
        if store := stores.store_of(root):
            return store.file_system(root)
        return FileSystem.from_uri(root)[0] if root else LocalFileSystem()
    except (OSError, pa.ArrowException) as error:
        raise CobuyError(f"Cannot open {root}: {error}") from error


@dataclass(frozen=True, order=True)
class Location:
    """An absolute local path or a URI. It pickles, so tasks can carry it."""

    uri: str

    @classmethod
    def of(cls, text: "str | os.PathLike[str]") -> "Location":
        text = os.fspath(text)
        if text.startswith("file:"):
            text = unquote(urlsplit(text).path)
        if re.match(r"[a-z][a-z0-9]+:/[^/]", text):  # it would pass for a local folder named "s3:"
            raise CobuyError(
                f"{without_secrets(text)} is neither a path nor an address like s3://BUCKET/FOLDER."
            )
        if "://" not in text:
            return cls(str(Path(text).expanduser().absolute()))
        if without_secrets(text) != text:
            raise CobuyError(
                f"{without_secrets(text)} holds credentials, which would end up in logs and tables. "
                "Set them in the environment instead, as in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        return cls(text.replace("s3a://", "s3://", 1).rstrip("/"))

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.uri}/{name}")

    def __str__(self) -> str:
        return self.uri

    @property
    def is_local(self) -> bool:
        return "://" not in self.uri

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.uri.rpartition("/")[0])

    @property
    def spark(self) -> str:
        """The address for Spark's writers. Its readers take globs: see `spark_glob`."""
        return f"file://{self.uri}" if self.is_local else self.uri.replace("s3://", "s3a://", 1)

    @property
    def spark_glob(self) -> str:
        return "".join(f"\\{c}" if c in "[]{}*?\\" else c for c in self.spark)

    @property
    def fs(self) -> FileSystem:
        return _file_system(self._root)

    @property
    def _root(self) -> str:
        return "" if self.is_local else "/".join(self.uri.split("/")[:3])

    @property
    def path(self) -> str:
        """The address within `fs`."""
        if self.is_local:
            return self.uri
        _, _, host, *rest = self.uri.split("/")
        bucket = host.partition("@")[0]  # Azure's is CONTAINER@ACCOUNT
        return "/".join(["" if self.uri.startswith("hdfs:") else bucket, *rest])

    @property
    def storage_options(self) -> dict[str, str]:
        """What delta-rs needs to reach the same place as `fs`."""
        store = stores.store_of(self.uri)
        return store.storage_options(self.fs) if store else {}

    def info(self) -> FileInfo:
        try:
            return stores.file_info(self.fs, self.path)
        except OSError as error:  # the first call on any path, so wrong credentials show here
            raise CobuyError(f"Cannot reach {self}: {without_secrets(str(error))}") from error

    def exists(self) -> bool:
        return bool(self.info().type != FileType.NotFound)

    def listing(self, recursive: bool = False) -> dict["Location", FileInfo]:
        """What the folder holds, in order of address. A missing folder holds nothing."""
        found = stores.list_folder(self.fs, self.path, recursive)
        return {self / info.path[len(self.path) + 1 :]: info for info in found}

    def parquet_files(self) -> list["Location"]:
        return [
            file for file in self.listing() if file.name.endswith(".parquet") and file.name[0] not in "._"
        ]

    @contextmanager
    def create(self) -> Iterator[pa.NativeFile]:
        """A stream to a file that appears whole or not at all."""
        with stores.whole_file(self.fs, self.path) as stream:
            yield stream

    def copy_to(self, target: "Location") -> None:
        """Copy a file that will never change."""
        if self.is_local:
            self.fs.create_dir(target.parent.path)
            with suppress(OSError):  # not every file system has hard links
                return os.link(self.path, target.path)
        stores.copy_file(self.fs, self.path, target.path)

    def delete(self) -> None:
        kind = self.info().type
        if kind == FileType.Directory:
            stores.delete_folder(self.fs, self.path)
        elif kind != FileType.NotFound:
            self.fs.delete_file(self.path)

    def read_json(self) -> Any:
        with self.fs.open_input_stream(self.path) as stream:
            return json.loads(stream.read())

    def write_json(self, value: Any) -> None:
        with self.create() as stream:
            stream.write(json.dumps(value, indent=1).encode())

    def read_parquet(self, columns: list[str] | None = None) -> pa.Table:
        with self.fs.open_input_file(self.path) as file:
            return pq.ParquetFile(file, coerce_int96_timestamp_unit="us").read(columns)

    def parquet_metadata(self) -> pq.FileMetaData:
        with self.fs.open_input_file(self.path) as file:
            return pq.read_metadata(file)

    def write_parquet(self, table: pa.Table, row_group_size: int | None = None, **options: Any) -> None:
        with self.parquet_writer(table.schema, **options) as writer:
            writer.write_table(table, row_group_size)

    @contextmanager
    def parquet_writer(self, schema: pa.Schema, **options: Any) -> Iterator[pq.ParquetWriter]:
        # Without Arrow's own schema, a dictionary-encoded column reads back as plain text.
        with (
            self.create() as stream,
            pq.ParquetWriter(stream, schema, store_schema=False, **options) as writer,
        ):
            yield writer
