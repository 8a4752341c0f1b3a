"""Items' numbers: the catalog's numeric columns, and each item's age."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cobuy.graph.graph import Graph
from cobuy.ingest.cleaning.times import DAY, SECOND
from cobuy.ingest.readers.nested import map_entries
from cobuy.tables import CATALOG

AGE = "age_days"
_CREATED = "created_at"  # in Unix seconds


def numbers_of(graph: Graph) -> dict[str, NDArray]:
    """One array over the items for each column, with NaN where an item has no value."""
    entries = map_entries(graph.catalog["numbers"].combine_chunks())
    names, values = entries.flatten().flatten()
    owners, values = pc.list_parent_indices(entries).to_numpy(), values.to_numpy(zero_copy_only=False)
    coded = names.dictionary_encode()
    table = np.full((len(coded.dictionary), graph.items.size), np.nan)
    table[coded.indices.to_numpy(), owners] = values
    columns = dict(zip(coded.dictionary.to_pylist(), table, strict=True))
    if graph.metadata.end is not None and AGE not in columns:
        created = (graph.metadata.end - columns.get(_CREATED, np.nan) * SECOND) / DAY
        # An item that the log has never met is new.
        columns[AGE] = np.floor(np.fmax(np.fmax(created, days_since(graph, "first_seen", "first_sale")), 0))
    return columns


def days_since(graph: Graph, *times: str) -> NDArray:
    """The days until the log's end from the first of these item statistics that is known, or NaN."""
    # A graph of an earlier release has only the times of sales.
    known = pc.coalesce(*(graph.item_stats[name] for name in times if name in graph.item_stats.column_names))
    return np.asarray(((graph.metadata.end or 0) - known.cast(pa.int64()).to_numpy()) / DAY)


def with_ages(graph: Graph) -> pa.Table:
    """The catalog, with each item's age among its `numbers`."""
    columns = dict(sorted(numbers_of(graph).items()))
    table = np.array(list(columns.values())).reshape(len(columns), graph.items.size).T
    known = ~np.isnan(table)
    numbers = pa.MapArray.from_arrays(
        np.append(0, known.sum(axis=1).cumsum()),
        pa.array(columns, pa.string()).take(known.nonzero()[1]),
        table[known],
        CATALOG.field("numbers").type,
    )
    return graph.catalog.set_column(graph.catalog.column_names.index("numbers"), "numbers", numbers)
