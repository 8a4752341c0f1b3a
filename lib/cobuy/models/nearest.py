"""Near neighbors among many embeddings, by an inverted file: a vector is compared only within its nearest clusters."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr

_PROBES = 16
_SAMPLE_PER_CLUSTER, _ROUNDS = 32, 4
_CELLS = 1 << 22  # scores held at a time


@dataclass(frozen=True)
class Clusters:
    vectors: NDArray  # of length 1, or zero
    centers: NDArray
    members: csr_array  # clusters x items

    @classmethod
    def of(cls, vectors: NDArray, targets: NDArray, fanout: int) -> "Clusters":
        """Spherical k-means over the items `targets`, so that a search meets about 2 * `fanout` of them."""
        count, rng = math.ceil(len(targets) * _PROBES / (2 * fanout)), np.random.default_rng(0)
        sample = vectors[rng.permutation(targets)[: _SAMPLE_PER_CLUSTER * count]]
        centers = sample[:count]
        for _ in range(_ROUNDS):
            centers = normalized(_grouped(_closest(sample, centers, 1), len(centers)) @ sample)
        groups = _grouped(_closest(vectors[targets], centers, 1), len(centers))
        # Equal vectors cannot be split, so a crowded cluster keeps its most popular items.
        groups = csr.where(groups, csr.places(groups) < fanout)
        return cls(
            vectors, centers, csr.make(groups.indptr, targets[groups.indices], groups.data, len(vectors))
        )

    def search(self, queries: NDArray, k: int) -> csr_array:
        """Each query's k highest positive cosines that the search meets, in no order. A zero query has none."""
        asked = np.flatnonzero(queries.any(axis=1))
        probing = _grouped(_closest(queries[asked], self.centers, _PROBES), len(self.centers))
        scores, items = np.zeros((len(queries), k), np.float32), np.zeros((len(queries), k), np.int32)
        for cluster in np.flatnonzero(csr.lengths(probing)).tolist():
            rows, members = asked[_row(probing, cluster)], _row(self.members, cluster)
            # In float64, the order in which BLAS adds does not reach a float32 score.
            cosines = queries[rows].astype(np.float64) @ self.vectors[members].T
            met = np.hstack([scores[rows], cosines], dtype=np.float32)
            whose = np.hstack([items[rows], np.broadcast_to(members, cosines.shape)])
            best = np.argpartition(met, -k)[:, -k:]
            scores[rows], items[rows] = np.take_along_axis(met, best, 1), np.take_along_axis(whose, best, 1)
        found = csr.make(np.arange(len(queries) + 1) * k, items.ravel(), scores.ravel(), len(self.vectors))
        return csr.where(found, found.data > 0)


def normalized(vectors: NDArray) -> NDArray:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30), np.float32)


def _closest(vectors: NDArray, centers: NDArray, count: int) -> NDArray:
    """Vectors x their `count` closest centers."""
    count, pieces = min(count, len(centers)), 1 + len(vectors) * len(centers) // _CELLS
    return np.concatenate(
        [
            np.argpartition(part @ centers.T, -count)[:, -count:].copy()
            for part in np.array_split(vectors, pieces)
        ]
    )


def _grouped(closest: NDArray, clusters: int) -> csr_array:
    """Clusters x the rows that name them."""
    rows, each = closest.shape
    return csr.make(np.arange(rows + 1) * each, closest.ravel(), np.ones(closest.size), clusters).T.tocsr()


def _row(block: csr_array, row: int) -> NDArray:
    return np.asarray(block.indices[block.indptr[row] : block.indptr[row + 1]])
