"""Groups of items and of users, at any size: the driver clusters a core, and the engine places the rest."""

import logging

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.analyze.communities import NO_GROUP, by_size, communities, membership, row_shares
from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.hashing import hash_fraction
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Mask, Product, top_k
from cobuy.graph import kinds
from cobuy.graph.graph import Graph
from cobuy.models.neighbors import item_neighbors, measure_of

log = logging.getLogger(__name__)

# These bound the driver's graph, with the size of the core.
_MOST_ITEM_NEIGHBORS, _USER_NEIGHBORS = 100, 30
_CANDIDATES, _ROUNDS = 10, 3


def item_groups(graph: Graph, settings: Settings) -> NDArray:
    """Each item's group, or NO_GROUP."""
    groups = communities(item_core(graph, settings), settings.analyze.resolution, settings.analyze.seed)
    return by_size(_spread(groups, graph.matrix(kinds.INTEREST).T))


def user_groups(graph: Graph, settings: Settings) -> NDArray:
    """Each user's group, or NO_GROUP."""
    groups = communities(user_core(graph, settings), settings.analyze.resolution, settings.analyze.seed)
    return by_size(_spread(groups, graph.matrix(kinds.INTEREST)))


def item_core(graph: Graph, settings: Settings) -> csr_array:
    """The neighbor graph of the items with the most buyers. As in `also_bought`, rare pairs are left out."""
    bought, similarity = graph.matrix(graph.strongest), settings.similarity
    chosen = np.zeros(graph.items.size, bool)
    chosen[np.argsort(-bought.column_sums(), kind="stable")[: settings.analyze.sample]] = True
    core = bought.map(lambda block: csr.where(block, chosen[block.indices]))
    log.info("Clustering %s of %s items", f"{chosen.sum():,}", f"{len(chosen):,}")
    mask = Mask.off_diagonal(core.T, least=similarity.min_cooccurrences)
    k = min(similarity.neighbors, _MOST_ITEM_NEIGHBORS)
    return top_k(Product(core.T, core, measure_of(similarity)), k, mask).whole()


def user_core(graph: Graph, settings: Settings) -> csr_array:
    """The neighbor graph of a seeded sample of the buyers."""
    bought, seed = graph.matrix(graph.strongest), settings.analyze.seed
    degrees = np.concatenate(bought.blocks.map(csr.lengths).collect())
    fraction = np.concatenate(
        graph.user_hashes.map(lambda hashes: hash_fraction(hashes, seed=seed)).collect()
    )
    # The buyers of one item alone are all alike, and would make a segment for each item.
    eligible = np.flatnonzero(degrees > 1 if (degrees > 1).sum() > 1 else degrees)
    chosen = np.zeros(len(degrees), bool)
    chosen[eligible[np.argsort(fraction[eligible], kind="stable")[: settings.analyze.sample]]] = True
    shared = graph.engine.broadcast(chosen)

    def sample(block: csr_array, span: range) -> csr_array:
        return csr.where(block, csr.per_entry(block, shared.value[span.start : span.stop]))

    core = Matrix(bought.blocks.map(sample, graph.users.ranges()), graph.items, int(degrees[chosen].sum()))
    log.info("Clustering %s of %s customers", f"{chosen.sum():,}", f"{len(chosen):,}")
    return item_neighbors(core.T, measure_of(settings.similarity), _USER_NEIGHBORS).whole()


def _spread(groups: NDArray, matrix: Matrix) -> NDArray:
    """Rows without a group take the one that their columns vote for. Each round reaches one step farther."""
    for _ in range(_ROUNDS):
        waiting = groups == NO_GROUP
        if waiting.all() or not waiting.any():
            break
        elected = _vote(groups, matrix)
        if (elected[waiting] == NO_GROUP).all():
            break
        groups = np.where(waiting, elected, groups)
    return groups


def _vote(groups: NDArray, matrix: Matrix) -> NDArray:
    """A column splits its vote as its rows are split among the groups."""
    counts = top_k(Product(matrix.T, Matrix.of(membership(groups), matrix.rows)), _CANDIDATES).persist()
    sizes = counts.column_sums()
    expected = sizes / max(sizes.sum(), 1)

    def elect(votes: csr_array) -> NDArray:
        # As in modularity, only votes beyond a group's share count, or the largest would win every long row.
        cast = csr.per_entry(votes, csr.reduce_rows(votes, votes.data))
        winners, _ = csr.best(votes, 1, by=votes.data + cast * (1 - expected[votes.indices]))
        return csr.reduce_rows(winners, winners.indices + 1) - 1

    votes = top_k(Product(matrix, counts.map(row_shares)), _CANDIDATES)
    return np.concatenate(votes.blocks.map(elect).collect())
