"""Distributed matrices as files, one per block, written and read by the tasks themselves."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from cobuy.engine import csr
from cobuy.engine.blocks import Axis, Engine, together
from cobuy.engine.matrix import Matrix
from cobuy.engine.panel import Block
from cobuy.store.location import Location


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
    for name, layout in (folder / "matrices.json").read_json().items():
        rows, columns = Axis(engine, tuple(layout["rows"])), Axis(engine, tuple(layout["columns"]))
        matrices[name] = Matrix(
            rows.load(partial(_read_block, folder / name, columns.size)), columns, layout["entries"]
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
