"""From the paths that a user gives to sources and catalogs."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

from cobuy.config import Settings
from cobuy.config.inputs import TextFormat
from cobuy.errors import CobuyError
from cobuy.ingest.catalog import build as catalog
from cobuy.ingest.layouts.names import Vocabulary
from cobuy.ingest.readers.files import TABLE, File, list_files
from cobuy.ingest.readers.nested import field_names
from cobuy.ingest.readers.sources import (
    Rows,
    Source,
    arrow_rows,
    inspect,
    read,
    reading,
    whole_file,
    with_columns,
)
from cobuy.spark.arrow import collect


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
        sources = list(each(lambda name: inspect(files[name], vocabulary, settings), sorted(files)))
    sources = [source for source in sources if source.format != "empty"]
    if paths and not sources:
        raise CobuyError(f"{' and '.join(paths)}: 0 rows read, because the file is empty.")
    return sources


def open_tables(
    spark: SparkSession, sources: Sequence[Source], settings: Settings
) -> tuple[list[Source], dict[str, DataFrame]]:
    """The log's sources, now with the columns of those that only Spark can read, and the frames of those."""
    frames = {source.name: _open_table(spark, source.file) for source in sources if source.format == "table"}
    vocabulary = Vocabulary.of_log(settings)
    return [
        frame_source(s.file, frames[s.name], vocabulary) if s.name in frames else s for s in sources
    ], frames


def _open_table(spark: SparkSession, file: File) -> DataFrame:
    try:
        if file.delta_table:
            return spark.read.format("delta").load(file.location.spark)
        return spark.table(file.name.removeprefix(TABLE))
    except PySparkException as error:
        raise CobuyError(f"Cannot read {file.name}: {str(error).splitlines()[0]}") from error


def frame_source(file: File, frame: DataFrame, vocabulary: Vocabulary) -> Source:
    return with_columns(Source(file, "table"), list(field_names(to_arrow_schema(frame.schema))), vocabulary)


def frame_rows(file: File, frame: DataFrame, vocabulary: Vocabulary) -> Rows:
    """A catalog-sized frame, on the driver."""
    # Numbered columns, because Spark would read a dot in a name as a nested field.
    numbered = frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))
    rows = collect(numbered, to_arrow_schema(numbered.schema)).rename_columns(frame.columns)
    return arrow_rows(frame_source(file, frame, vocabulary), rows, vocabulary)


def read_catalog(spark: SparkSession, sources: Sequence[Source], settings: Settings) -> catalog.Catalog:
    vocabulary = Vocabulary.of_catalog(settings)

    def batches() -> Iterator[Rows]:
        for source in sources:
            with reading(source.name, "catalog"):
                if source.format == "table":
                    yield frame_rows(source.file, _open_table(spark, source.file), vocabulary)
                else:
                    yield from read(whole_file(source), vocabulary)

    name = sources[0].name if len(sources) == 1 else sources[0].file.location.parent.uri
    with reading(name, "catalog"):
        return catalog.build(name, batches(), settings)
