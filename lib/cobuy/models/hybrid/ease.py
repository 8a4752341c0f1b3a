"""Local EASE: each item's column is regressed on those of its nearest items, rather than on all."""

from operator import itemgetter

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.kernels import regression
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Mask, Product, score_pairs
from cobuy.graph import kinds
from cobuy.graph.graph import Graph
from cobuy.models.neighbors import sample_users, supported_neighbors

_MOST_REGRESSORS = 300
_TARGETS = 300  # kept per source, so that an item in every history costs no more than another
_SAMPLE_SIZES = (1024, 512, 256)  # users per item
_SAMPLED_ENTRIES = 64_000_000  # in all, as far as those allow, since the sample passes through the driver


def fit_ease(graph: Graph, damped: Matrix, degrees: NDArray, settings: Settings) -> tuple[Matrix, Matrix]:
    """Sources x targets, and a column of how much of each item's users its regression explains."""
    everything, sizes = graph.matrix(kinds.INTEREST), np.maximum(degrees, 1)
    sample = sample_users(graph, everything, sample_size(degrees), degrees).T
    count = min(settings.similarity.neighbors, _MOST_REGRESSORS)
    nearest = supported_neighbors(
        Product(sample, damped), count, Mask.off_diagonal(sample, sizes**-0.5), degrees
    )
    overlaps = score_pairs(Product(sample, everything), nearest)
    ridge = settings.model.ridge * (degrees.sum() / max(1, np.count_nonzero(degrees))) ** 0.75 * sizes**0.25
    shared, users = graph.engine.broadcast((sample.pattern(), sizes, ridge)), graph.users.size

    def regress(
        chosen: csr_array, overlap: NDArray, own: csr_array, span: range
    ) -> tuple[csr_array, NDArray]:
        pattern, sizes, ridge = shared.value
        share = overlap / csr.per_entry(chosen, np.maximum(csr.lengths(own), 1))
        estimate = (share * csr.per_entry(chosen, sizes[span])).astype(np.float32)
        weights = regression.regress((chosen.indptr, chosen.indices), estimate, pattern, users, sizes, ridge)
        explained = csr.reduce_rows(chosen, weights * share).astype(np.float32)
        return csr.where(csr.with_values(chosen, weights), weights > 0), explained[:, None]

    fitted = nearest.blocks.map(regress, overlaps, sample.blocks, graph.items.ranges()).persist()
    by_source = Matrix(fitted.map(itemgetter(0)), graph.items, nearest.entries).T
    explained = Matrix(fitted.map(itemgetter(1)), graph.engine.axis_of([1]), graph.items.size)
    return by_source.map(lambda block: csr.best(block, _TARGETS)[0]), explained


def sample_size(degrees: NDArray) -> int:
    """How many of an item's users its regressions see. No catalog is so large that they get under 256."""
    fitting = (size for size in _SAMPLE_SIZES if np.minimum(degrees, size).sum() <= _SAMPLED_ENTRIES)
    return next(fitting, _SAMPLE_SIZES[-1])
