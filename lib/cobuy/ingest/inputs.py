"""From the paths that a user gives to sources and catalogs."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from cobuy.config import Settings
from cobuy.config.inputs import TextFormat
from cobuy.errors import CobuyError
from cobuy.ingest import readers
from cobuy.ingest.catalog.build import build
from cobuy.ingest.catalog.columns import LoggedItems
from cobuy.ingest.cleaning.clean import completed
from cobuy.ingest.layouts.names import PERSON
from cobuy.ingest.layouts.vocabulary import Vocabulary
from cobuy.ingest.logs import sample_of, settle
from cobuy.ingest.readers.files import list_files
from cobuy.ingest.readers.source import SAMPLE_ROWS, Rows, Source, reading
from cobuy.ingest.readers.table import FRAME, frame_rows, frame_source, open_table
from cobuy.store.delta import Table, query
from cobuy.store.location import Location
from cobuy.tables import ITEM


@dataclass(frozen=True)
class Sources:
    events: list[Source]
    items: list[Source]


def locate(events: Sequence[str], items: str | None, settings: Settings) -> Sources:
    """Find the files and their columns, and raise the usual mistakes. Spark need not be running."""
    vocabulary = Vocabulary.of_log(settings)
    logs = _inspect_all(events, vocabulary, settings.input)
    catalogs = _inspect_all([items] if items else [], Vocabulary.of_catalog(settings), settings.catalog)
    return Sources(
        logs if _need_spark(logs) else settle(logs, {}, vocabulary), _catalog_sheets(catalogs, settings)
    )


def _inspect_all(paths: Sequence[str], vocabulary: Vocabulary, settings: TextFormat) -> list[Source]:
    files = {file.name: file for path in paths for file in list_files(path)}
    with ThreadPoolExecutor() as pool:
        # Threads hide an object store's delays. Here they would only contend.
        each = map if all(file.location.is_local for file in files.values()) else pool.map
        found = each(lambda name: readers.inspect(files[name], vocabulary, settings), sorted(files))
        sources = [source for of_file in found for source in of_file]
    if paths and not sources:
        raise CobuyError(f"{' and '.join(paths)}: 0 rows read, because the file is empty.")
    return sources


def _need_spark(sources: Sequence[Source]) -> bool:
    return any(source.format == "table" for source in sources)


def _catalog_sheets(sources: list[Source], settings: Settings) -> list[Source]:
    """Without the sheets of a workbook that hold its notes or its orders."""
    catalog, log = Vocabulary.of_catalog(settings), Vocabulary.of_log(settings)
    return [
        source
        for source in sources
        if not source.file.book
        or (catalog.recognized(source.names) and not log.likely([*PERSON, "basket"], source.names))
    ] or sources


def open_tables(
    spark: SparkSession, sources: Sequence[Source], settings: Settings
) -> tuple[list[Source], dict[str, DataFrame]]:
    """The log's sources, now with the columns of those that only Spark can read, and the frames of those."""
    if not _need_spark(sources):
        return list(sources), {}
    frames = {source.name: open_table(spark, source.file) for source in sources if source.format == "table"}
    vocabulary = Vocabulary.of_log(settings)
    sources = [frame_source(s.file, frames[s.name], vocabulary) if s.name in frames else s for s in sources]
    return settle(sources, frames, vocabulary), frames


def logged_items(
    spark: SparkSession, logs: Sequence[Source], settings: Settings, out: Location | None
) -> LoggedItems:
    """Some of the items that the logs name, or else the stored events."""

    @cache
    def sample() -> list[str]:
        if logs:
            [first, *others], frames = open_tables(spark, logs, settings)
            alike = [source for source in others if source.names == first.names]
            rows = sample_of([first, *alike], frames, Vocabulary.of_log(settings))
            items = zip(*(rows.get(name, ()) for name in first.roles["item"]), strict=False)
            return [item for sources in items if (item := next(filter(None, sources), None))]
        stored = Table(out, "events").open() if out else None
        sql = f"select {ITEM} from t where {ITEM} is not null limit {SAMPLE_ROWS}"
        return query(stored, sql)[ITEM].to_pylist() if stored else []

    return sample


def read_catalog(
    spark: SparkSession, sources: Sequence[Source], settings: Settings, logged: LoggedItems = list
) -> tuple[pa.Table, list[str]]:
    """The catalog's items, and notes on how it was read."""
    vocabulary = Vocabulary.of_catalog(settings)

    def batches() -> Iterator[tuple[Source, Rows]]:
        for source in sources:
            with reading(source.name, "catalog"):
                if source.format == "table":
                    frame = open_table(spark, source.file)
                    source, rows = (
                        frame_source(source.file, frame, vocabulary),
                        iter([frame_rows(source.file, frame)]),
                    )
                else:
                    rows = readers.read(source.whole, vocabulary)
                yield from ((source, batch) for batch in completed(source, rows))

    name = sources[0].name if len(sources) == 1 else sources[0].file.location.parent.uri
    with reading(name, "catalog"):
        return build(name, batches(), settings, logged)


def frame_catalog(items: DataFrame, settings: Settings, logged: LoggedItems = list) -> pa.Table:
    with reading(FRAME.name, "catalog"):
        source = frame_source(FRAME, items, Vocabulary.of_catalog(settings))
        batches = ((source, rows) for rows in completed(source, [frame_rows(FRAME, items)]))
        return build(FRAME.name, batches, settings, logged)[0]
