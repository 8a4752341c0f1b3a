"""From the paths that a user gives to sources and catalogs."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from cobuy.config import Settings
from cobuy.config.inputs import TextFormat
from cobuy.errors import CobuyError
from cobuy.ingest import readers
from cobuy.ingest.catalog.build import build
from cobuy.ingest.layouts.names import Vocabulary
from cobuy.ingest.readers.files import list_files
from cobuy.ingest.readers.source import Rows, Source, reading
from cobuy.ingest.readers.table import FRAME, frame_rows, frame_source, open_table


@dataclass(frozen=True)
class Sources:
    events: list[Source]
    items: list[Source]


def locate(events: Sequence[str], items: str | None, settings: Settings) -> Sources:
    """Find the files and their columns, and raise the usual mistakes. Spark need not be running."""
    return Sources(
        _inspect_all(events, Vocabulary.of_log(settings), settings.input),
        _inspect_all([items] if items else [], Vocabulary.of_catalog(settings), settings.catalog),
    )


def _inspect_all(paths: Sequence[str], vocabulary: Vocabulary, settings: TextFormat) -> list[Source]:
    files = {file.name: file for path in paths for file in list_files(path)}
    with ThreadPoolExecutor() as pool:
        # Threads hide an object store's delays. Here they would only contend.
        each = map if all(file.location.is_local for file in files.values()) else pool.map
        sources = list(each(lambda name: readers.inspect(files[name], vocabulary, settings), sorted(files)))
    sources = [source for source in sources if source.format != "empty"]
    if paths and not sources:
        raise CobuyError(f"{' and '.join(paths)}: 0 rows read, because the file is empty.")
    return sources


def open_tables(
    spark: SparkSession, sources: Sequence[Source], settings: Settings
) -> tuple[list[Source], dict[str, DataFrame]]:
    """The log's sources, now with the columns of those that only Spark can read, and the frames of those."""
    frames = {source.name: open_table(spark, source.file) for source in sources if source.format == "table"}
    vocabulary = Vocabulary.of_log(settings)
    return [
        frame_source(s.file, frames[s.name], vocabulary) if s.name in frames else s for s in sources
    ], frames


def read_catalog(
    spark: SparkSession, sources: Sequence[Source], settings: Settings
) -> tuple[pa.Table, list[str]]:
    """The catalog's items, and notes on how it was read."""
    vocabulary = Vocabulary.of_catalog(settings)

    def batches() -> Iterator[Rows]:
        for source in sources:
            with reading(source.name, "catalog"):
                if source.format == "table":
                    yield frame_rows(source.file, open_table(spark, source.file), vocabulary)
                else:
                    yield from readers.read(source.whole, vocabulary)

    name = sources[0].name if len(sources) == 1 else sources[0].file.location.parent.uri
    with reading(name, "catalog"):
        return build(name, batches(), settings)


def frame_catalog(items: DataFrame, settings: Settings) -> pa.Table:
    with reading(FRAME.name, "catalog"):
        return build(FRAME.name, [frame_rows(FRAME, items, Vocabulary.of_catalog(settings))], settings)[0]
