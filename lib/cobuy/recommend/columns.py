"""Arrow columns that repeat few values, built without copying their text."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def run_table(schema: pa.Schema, columns: list[Any], run_id: str) -> pa.Table:
    return pa.table([*columns, labels(np.zeros(len(columns[0])), [run_id])], schema.names)


def labels(codes: NDArray, names: "list[str] | tuple[str, ...]") -> pa.Array:
    return coded(codes.astype(np.int8), pa.array(names))


def coded(places: NDArray | pa.Array, values: pa.Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(places, values, safe=False)
