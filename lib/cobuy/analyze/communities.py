"""Leiden's method on a neighbor graph that fits the driver. No Spark here."""

import numpy as np
from graspologic_native import leiden_csr
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr

NO_GROUP = -1
_ITERATIONS = 3
# One trial can miss the best modularity by a few percent. Small graphs can afford several.
_MOST_TRIALS, _EDGES_FOR_TRIALS = 5, 3_000_000


def communities(neighbors: csr_array, resolution: float, seed: int) -> NDArray:
    """Each vertex's community, or NO_GROUP for one without edges. Either end may list an edge."""
    groups = np.full(neighbors.shape[0], NO_GROUP, np.int32)
    links = neighbors.maximum(neighbors.T).tocsr()
    linked = np.flatnonzero(csr.lengths(links))
    if len(linked):
        links = links[linked][:, linked].sorted_indices()
        arrays = links.indptr.astype(np.int64), links.indices.astype(np.int32), links.data.astype(np.float64)
        trials = int(np.clip(_EDGES_FOR_TRIALS // links.nnz, 1, _MOST_TRIALS))
        _, found = leiden_csr(
            *arrays, len(linked), resolution=resolution, iterations=_ITERATIONS, seed=seed, trials=trials
        )
        groups[linked[list(found)]] = list(found.values())
    return groups


def by_size(groups: NDArray) -> NDArray:
    """The same groups, numbered from 0 by falling size and then by first member."""
    grouped = groups != NO_GROUP
    _, firsts, inverse, sizes = np.unique(
        groups[grouped], return_index=True, return_inverse=True, return_counts=True
    )
    renamed = groups.copy()
    renamed[grouped] = np.argsort(np.lexsort((firsts, -sizes)))[inverse]
    return renamed


def membership(groups: NDArray) -> csr_array:
    """Vertices x groups, binary."""
    members = np.flatnonzero(groups != NO_GROUP)
    return csr.from_rows(members, groups[members], 1, (len(groups), groups.max(initial=0) + 1))


def row_shares(counts: csr_array) -> csr_array:
    return csr.scaled(counts, rows=1 / np.maximum(csr.reduce_rows(counts, counts.data), 1))
