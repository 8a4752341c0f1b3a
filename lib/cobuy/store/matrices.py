"""Distributed results as files, one per block, written and read by the tasks themselves."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from cobuy.engine import csr
from cobuy.engine.blocks import Axis, Blocks, Engine, together
from cobuy.engine.matrix import Matrix
from cobuy.engine.panel import Block
from cobuy.store.location import Location

_GROUP_ROWS = 1 << 18
_PLAIN = ("score", "id", "key", "first_at", "last_at")
_NESTED = ("shares.key_value.key", "shares.key_value.value", "item_ids.list.element")


def write_tables(tables: Blocks[pa.Table], folder: Location) -> Blocks[int]:
    """Lazily: each block's row count, once it is written. A task that runs twice writes the same file."""

    def write(table: pa.Table, span: range) -> int:
        if span:
            write_part(table, folder, f"{span.start:012}")
        return int(table.num_rows)

    return tables.map(write, tables.axis.ranges())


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


def save_matrices(matrices: Mapping[str, Matrix], folder: Location) -> None:
    """Matrices with the same rows are written in one job, and so share what they are derived from."""
    entries: dict[str, int] = {}
    for bounds in dict.fromkeys(matrix.rows.bounds for matrix in matrices.values()):
        group = {name: matrix for name, matrix in matrices.items() if matrix.rows.bounds == bounds}
        writes = [
            m.blocks.map(partial(_write_block, folder / name), m.rows.ranges()) for name, m in group.items()
        ]
        entries |= dict(zip(group, np.sum(together(*writes).collect(), axis=0).tolist(), strict=True))
    index = {
        name: {"rows": matrix.rows.bounds, "columns": matrix.columns.bounds, "entries": entries[name]}
        for name, matrix in matrices.items()
    }
    (folder / "matrices.json").write_json(index)


def load_matrices(engine: Engine, folder: Location) -> dict[str, Matrix]:
    matrices = {}
    for name, facts in (folder / "matrices.json").read_json().items():
        rows, columns = Axis(engine, tuple(facts["rows"])), Axis(engine, tuple(facts["columns"]))
        matrices[name] = Matrix(
            rows.load(partial(_read_block, folder / name, columns.size)), columns, facts["entries"]
        )
    return matrices


def _block_file(folder: Location, span: range) -> Location:
    return folder / f"{span.start}-{span.stop}.arrow"


def _write_block(folder: Location, block: Block, span: range) -> int:
    arrays = [block.ravel()] if isinstance(block, np.ndarray) else [block.data, block.indices, block.indptr]
    cells = [pa.LargeListArray.from_arrays([0, len(array)], array) for array in arrays]
    table = pa.table(cells, ["values", "indices", "indptr"][: len(cells)])
    with _block_file(folder, span).create() as stream, pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    return int(block.size)


def _read_block(folder: Location, width: int, span: range) -> Block:
    file = _block_file(folder, span)
    with file.fs.open_input_stream(file.path) as stream:
        values, *pattern = (
            column[0].values.to_numpy() for column in pa.ipc.open_stream(stream).read_all().columns
        )
    return (
        csr.make(pattern[1], pattern[0], values, width)
        if pattern
        else values.reshape(len(span), width).copy()
    )
