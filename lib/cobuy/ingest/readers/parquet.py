"""Parquet files, a row group at a time."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from cobuy.ingest.layouts.vocabulary import Vocabulary
from cobuy.ingest.readers import nested
from cobuy.ingest.readers.files import File
from cobuy.ingest.readers.source import Piece, Rows, Source

_ROW_BYTES = 40  # of a typical line, to weigh Parquet against text
_BATCH_ROWS = 400_000


def inspect(file: File) -> Source:
    with file.location.fs.open_input_file(file.location.path) as stream:
        parquet = pq.ParquetFile(stream)
        names = tuple(nested.field_names(parquet.schema_arrow))
        weight = parquet.metadata.num_rows * _ROW_BYTES
        return Source(file, "parquet", names, weight=weight, extent=range(parquet.num_row_groups))


def read(piece: Piece, _: Vocabulary, batch_rows: int = _BATCH_ROWS) -> Iterator[Rows]:
    source = piece.source
    with source.file.location.fs.open_input_file(source.file.location.path) as stream:
        parquet = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        # Spark's INT96 is an instant, though Arrow gives it no zone.
        instants = {
            column.path.replace(".list.element", "")
            for column in parquet.schema
            if column.physical_type == "INT96"
        }
        groups = range(parquet.num_row_groups)[piece.start : piece.end]
        columns = source.top_columns(parquet.schema_arrow.names)
        for batch in parquet.iter_batches(batch_rows, groups, columns, use_threads=False):
            rows = nested.flatten(pa.table(batch), source.needed_fields())
            yield source.rows(
                rows.cast(
                    pa.schema(f.with_type(_zoned(f.type)) if f.name in instants else f for f in rows.schema)
                )
            )


def _zoned(kind: pa.DataType) -> pa.DataType:
    return pa.list_(_zoned(kind.value_type)) if nested.is_list(kind) else pa.timestamp("us", "UTC")
