"""From inspected files to logs that can be read: joined where they belong together, and with their roles."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame

from cobuy.errors import CobuyError
from cobuy.ingest import joins, readers
from cobuy.ingest.cleaning.shapes import as_meant, column, one_row_per_item
from cobuy.ingest.cleaning.values import as_text
from cobuy.ingest.layouts.columns import Columns
from cobuy.ingest.layouts.evidence import Sample
from cobuy.ingest.layouts.names import listed
from cobuy.ingest.layouts.vocabulary import Vocabulary
from cobuy.ingest.readers import baskets
from cobuy.ingest.readers.nested import is_list
from cobuy.ingest.readers.source import SAMPLE_ROWS, Source
from cobuy.ingest.readers.table import frame_rows

_SAMPLED_FILES = 10


def settle(
    sources: Sequence[Source], frames: Mapping[str, DataFrame], vocabulary: Vocabulary
) -> list[Source]:
    """Files with one header get the same roles, so that a quiet day's export is read like the others."""
    logs, alike = joins.combine(sources, vocabulary), defaultdict(list)
    for source in logs:
        alike[source.names, tuple(source.partitions)].append(source)
    settled: dict[str, Source] = {}
    for first, *others in alike.values():
        sample = partial(sample_of, [first, *others], frames, vocabulary)
        try:
            roles, layout = Columns(first.name, first.names, first.layout, vocabulary, sample).choose(
                first.partitions
            )
        except CobuyError as error:
            raise _with_hint(error, first, vocabulary) from None
        settled |= {source.name: replace(source, roles=roles, layout=layout) for source in (first, *others)}
    return [settled[source.name] for source in logs]


def sample_of(sources: Sequence[Source], frames: Mapping[str, DataFrame], vocabulary: Vocabulary) -> Sample:
    """The first distinct rows, as text. A joined source's are those of each of its parts, one below the other."""
    names, rows = list(dict.fromkeys(sources[0].names)), dict[tuple, None]()
    for source in sources[:_SAMPLED_FILES]:
        parts = [(part.sources[0], part.names | {part.key: part.column}) for part in source.parts]
        for file, renamed in parts or [(source, {name: name for name in names})]:
            table = _first_rows(file, frames, vocabulary)
            texts = {
                new: _texts(column(table, old)) for old, new in renamed.items() if old in table.schema.names
            }
            rows |= dict.fromkeys(zip(*(texts.get(name, [None] * len(table)) for name in names), strict=True))
        if len(rows) >= SAMPLE_ROWS / 2:
            break
    return dict(zip(names, zip(*rows, strict=True), strict=False))


def _first_rows(source: Source, frames: Mapping[str, DataFrame], vocabulary: Vocabulary) -> pa.Table:
    if source.name in frames:
        table = frame_rows(source.file, frames[source.name].limit(SAMPLE_ROWS)).table
    else:
        table = readers.first_rows(source, vocabulary)
    flat = [place for place, field in enumerate(table.schema) if _is_flat(field.type)]
    table, _ = one_row_per_item(table.select(flat), vocabulary.likely(["item"], source.names), strict=False)
    return as_meant(source, table[:SAMPLE_ROWS])


def _is_flat(kind: pa.DataType) -> bool:
    """Whether its values, or those of its lists, can be text."""
    kind = kind.value_type if is_list(kind) or pa.types.is_dictionary(kind) else kind
    is_text = kind in (pa.string(), pa.large_string(), pa.uuid(), pa.binary(16)) or pa.types.is_decimal(kind)
    return bool(is_text or (pa.types.is_primitive(kind) and not pa.types.is_interval(kind)))


def _texts(values: pa.Array) -> list[str | None]:
    return list(as_text(values).to_pylist())


def _with_hint(error: CobuyError, source: Source, vocabulary: Vocabulary) -> CobuyError:
    """A file in which no name is known may have no header, and no columns either."""
    if source.format != "csv" or vocabulary.given or vocabulary.recognized(source.names):
        return error
    if baskets.has_uneven_rows(source):
        return CobuyError(
            f"{source.name} has no user or item column, and its rows differ in length. "
            f"One is {listed(source.names, 6)}. {baskets.HINT}"
        )
    return CobuyError(f"{error} {baskets.HINT}")
