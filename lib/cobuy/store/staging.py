"""A table's rows as Parquet files in a work folder, where they wait for the gates."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from cobuy.engine.blocks import Axis, Blocks
from cobuy.spark.arrow import spark_schema
from cobuy.spark.steps import labeled
from cobuy.store.location import Location
from cobuy.tables import SCHEMAS, conformed

_GROUP_ROWS = 1 << 18
_PLAIN = ("score", "id", "key", "first_at", "last_at")
_NESTED = ("shares.key_value.key", "shares.key_value.value", "item_ids.list.element")


def read_staged(spark: SparkSession, folder: Location, *unpublished: pa.Field) -> DataFrame:
    """The folder has the table's name. A column that its files lack is null."""
    schema = pa.schema([*SCHEMAS[folder.name], *unpublished])
    return spark.read.schema(spark_schema(schema)).parquet(folder.spark_glob)


def read_rows(folder: Location) -> pa.Table:
    """The same on the driver."""
    schema = SCHEMAS[folder.name]
    return pa.concat_tables(
        [schema.empty_table(), *(conformed(f.read_parquet(), schema) for f in folder.parquet_files())]
    )


def stage_frame(rows: DataFrame, folder: Location) -> None:
    with labeled(rows.sparkSession, folder.name):
        rows.write.parquet(folder.spark)


def write_tables(tables: Blocks[pa.Table], folder: Location) -> Blocks[int]:
    """Lazily: each block's row count, once it is written. A task that runs twice writes the same file."""

    def write(table: pa.Table, span: range) -> int:
        if span:
            write_part(table, folder, _block_name(span))
        return int(table.num_rows)

    return tables.map(write, tables.axis.ranges())


def read_tables(axis: Axis, folder: Location) -> Blocks[pa.Table]:
    """What `write_tables` wrote."""
    empty = SCHEMAS[folder.name].empty_table()
    return axis.load(
        lambda span: (folder / f"part-{_block_name(span)}.parquet").read_parquet() if span else empty
    )


def _block_name(span: range) -> str:
    return f"{span.start:012}"


def write_part(table: pa.Table, folder: Location, name: str = "all") -> None:
    """Dictionary columns become plain text in the file, without being hashed again."""
    options = {
        # Dictionaries of scores and numbers cost time and save nothing.
        "use_dictionary": [column for column in (*table.column_names, *_NESTED) if column not in _PLAIN],
        "write_statistics": [field.name for field in table.schema if not pa.types.is_dictionary(field.type)],
    }
    with (folder / f"part-{name}.parquet").parquet_writer(table.schema, **options) as writer:
        for start in range(0, table.num_rows, _GROUP_ROWS):
            columns = table.slice(start, _GROUP_ROWS).columns
            writer.write_table(pa.table(list(map(_compacted, columns)), schema=table.schema))


def _compacted(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Without the dictionary's unused entries, which Parquet would store in every row group."""
    if not pa.types.is_dictionary(column.type):
        return column
    coded = column.combine_chunks()
    used = np.zeros(len(coded.dictionary), bool)
    used[coded.indices.drop_null().to_numpy()] = True
    places = pa.array(used.cumsum() - 1, coded.indices.type).take(coded.indices)
    return pa.DictionaryArray.from_arrays(places, coded.dictionary.filter(used), safe=False)
