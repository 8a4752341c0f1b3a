"""The relations of `similar_items`, under the shop's rules."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy import tables
from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.panel import Ranked
from cobuy.engine.product import Mask, Product, top_k_with_sums
from cobuy.graph import kinds
from cobuy.graph.graph import Graph
from cobuy.models import content
from cobuy.models.neighbors import measure_of
from cobuy.recommend.fill import FILLED, fill
from cobuy.recommend.rules import Rules

SOURCES = (
    tables.BOUGHT_TOGETHER,
    tables.ALSO_BOUGHT,
    tables.ALSO_VIEWED,
    tables.SIMILAR_CONTENT,
    tables.FALLBACK,
)
# In `related`, a neighbor scores trust * evidence / (its rank + _DAMPING) for each relation that lists it.
_TRUST = {
    tables.BOUGHT_TOGETHER: 1.0,
    tables.ALSO_BOUGHT: 1.0,
    tables.ALSO_VIEWED: 0.8,
    tables.SIMILAR_CONTENT: 0.4,
}
_DAMPING = 10


@dataclass(frozen=True)
class Relation:
    """The arrays hold one value per entry of `ranked`."""

    ranked: csr_array
    cooccurrences: NDArray  # 0 where they do not apply
    sources: NDArray  # places in SOURCES


def make_relations(graph: Graph, rules: Rules, settings: Settings) -> Blocks[dict[str, Relation]]:
    similarity, k, shared = settings.similarity, settings.recommend.k, graph.engine.broadcast(rules)
    counted = {
        tables.BOUGHT_TOGETHER: graph.baskets,
        tables.ALSO_BOUGHT: graph.matrix(kinds.PURCHASE) if graph.metadata.kinds & kinds.PURCHASE else None,
        tables.ALSO_VIEWED: graph.matrix(kinds.VIEW) if graph.metadata.kinds & kinds.VIEW else None,
    }
    products = {
        name: Product(matrix.T, matrix, measure_of(similarity)) for name, matrix in counted.items() if matrix
    }
    if alike := content.similarity(graph, similarity):
        products[tables.SIMILAR_CONTENT] = alike
    found = {
        name: top_k_with_sums(
            product,
            rules.caps.depth(similarity.neighbors),
            Mask.off_diagonal(
                product.left, rules.multipliers, similarity.min_cooccurrences if name in counted else 0
            ),
        )
        for name, product in products.items()
    }
    names, width = list(found), graph.items.size

    def finish(span: range, *lists: Ranked) -> dict[str, Relation]:
        rules, itself = shared.value, csr.diagonal(span, width)
        relations = {
            name: _cut(name, each, similarity.neighbors, rules, itself)
            for name, each in zip(names, lists, strict=True)
        }
        return relations | {tables.RELATED: _related(relations, k, rules, itself)}

    return graph.items.ranges().map(finish, *found.values())


def _cut(name: str, found: Ranked, k: int, rules: Rules, itself: csr_array) -> Relation:
    ranked, sums = found
    if len(rules.caps.limits):
        ranked, origins = fill(ranked, k, rules.caps, rules.popular[:0], itself)
        sums = sums[origins]
    counts = sums.astype(np.int64) * (name != tables.SIMILAR_CONTENT)
    return Relation(ranked, counts, np.full(ranked.nnz, SOURCES.index(name), np.int8))


def _related(relations: dict[str, Relation], k: int, rules: Rules, itself: csr_array) -> Relation:
    """The other relations, fused by rank. A pair that rests on one person is never among them."""
    votes, counts, sources = (
        [csr.typed(csr_array(itself.shape))],
        [np.empty(0, np.int64)],
        [np.empty(0, np.int8)],
    )
    for name, relation in relations.items():
        places, count = csr.places(relation.ranked), relation.cooccurrences
        keep = (count != 1) & (places < rules.caps.depth(2 * k))
        evidence = np.where(count > 0, count / (count + 2), 1)
        votes.append(
            csr.where(csr.with_values(relation.ranked, _TRUST[name] * evidence / (places + _DAMPING)), keep)
        )
        counts.append(count[keep])
        sources.append(relation.sources[keep])
    chained, order = csr.chain(votes)
    totals, leaders = _sum_repeats(chained)
    ranked, positions = csr.best(totals, rules.caps.depth(k))
    final, origins = fill(ranked, k, rules.caps, rules.popular, itself)
    origins = np.append(order[leaders[positions]], FILLED)[origins]
    return Relation(
        final,
        np.concatenate([*counts, [0]])[origins],
        np.concatenate([*sources, [SOURCES.index(tables.FALLBACK)]])[origins],
    )


def _sum_repeats(block: csr_array) -> tuple[csr_array, NDArray]:
    """Each row's entries added up by column, and the position of the largest in each sum."""
    rows = csr.row_numbers(block)
    keys = rows.astype(np.int64) << 31 | block.indices
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    repeats = csr.make(np.append(starts, len(order)), np.zeros(len(order)), block.data[order], 1)
    leaders = order[csr.best(repeats, 1)[1]]
    return csr.from_rows(
        rows[leaders], block.indices[leaders], csr.reduce_rows(repeats, repeats.data), block.shape
    ), leaders
