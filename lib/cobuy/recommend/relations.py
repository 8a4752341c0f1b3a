"""The relations of `similar_items`, under the shop's rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy import tables
from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.kernels import sparse
from cobuy.engine.matrix import Matrix
from cobuy.engine.panel import Ranked
from cobuy.engine.product import Mask, Product, top_k_with_sums
from cobuy.graph import kinds
from cobuy.graph.graph import Graph
from cobuy.models import content
from cobuy.models.neighbors import measure_of
from cobuy.recommend.basket_pairs import basket_pairs
from cobuy.recommend.fill import fill
from cobuy.recommend.likeness import kind_vectors
from cobuy.recommend.rules import Rules
from cobuy.recommend.variety import Variety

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
_OTHER_KIND = 0.3  # a complement's kind has a lower cosine with its item's

# What a pair rests on. All but `source`, a place in SOURCES, are 0 where they do not apply.
_EVIDENCE = np.dtype(
    [("source", "i1"), ("cooccurrences", "i4"), ("customers", "i4"), ("confidence", "f8"), ("lift", "f8")]
)
_FALLBACK = np.array([(SOURCES.index(tables.FALLBACK), 0, 0, 0, 0)], _EVIDENCE)


@dataclass(frozen=True)
class Relation:
    ranked: csr_array
    evidence: NDArray  # one record per entry of `ranked`

    def where(self, keep: NDArray) -> "Relation":
        return Relation(csr.where(self.ranked, keep), self.evidence[keep])

    def moved(self, ranked: csr_array, origins: NDArray) -> "Relation":
        """The entries in another order. An origin of -1 is a fallback row."""
        return Relation(ranked, np.append(self.evidence, _FALLBACK)[origins])


@dataclass(frozen=True)
class _Totals:
    """Of baskets, buyers or viewers."""

    per_item: NDArray
    overall: int

    @classmethod
    def of(cls, matrix: Matrix) -> "_Totals":
        def count(total: NDArray, block: csr_array) -> None:
            csr.add_by_column(total, block, np.ones(block.nnz))
            total[-1] += np.count_nonzero(csr.lengths(block))

        counts = matrix.blocks.sum(count, matrix.columns.size + 1).astype(np.int64)
        return cls(counts[:-1], int(counts[-1]))


def make_relations(
    graph: Graph, rules: Rules, settings: Settings, pages: NDArray | None = None
) -> Blocks[dict[str, Relation]]:
    """If `pages` marks some items, the others' lists may be incomplete."""
    found, totals = _neighbors(graph, rules, settings, pages)
    variety = Variety(kind_vectors(graph, settings.rules.category_column), settings.rules.related_variety)
    shared = graph.engine.broadcast((rules, variety, totals))
    lengths = {name: _length(name, graph, settings) for name in found}
    k, width = settings.recommend.k, graph.items.size
    depth = max(2 * k, variety.depth(k), rules.caps.depth(k))

    def finish(span: range, *lists: list[Ranked]) -> dict[str, Relation]:
        (rules, variety, totals), itself = shared.value, csr.diagonal(span, width)

        def cut(relation: Relation, length: int, fallback: NDArray = rules.popular[:0]) -> Relation:
            return relation.moved(*fill(relation.ranked, length, rules.caps, fallback, itself))

        def varied(relation: Relation) -> Relation:
            best = relation.moved(*csr.best(relation.ranked, depth))
            return best.moved(*variety.rerank(best.ranked, k))

        relations, voted = {}, {}
        for name, rankings in zip(lengths, lists, strict=True):
            measured = [_measured(name, each, span, totals.get(name)) for each in rankings]
            relations[name] = cut(measured[0], lengths[name]) if len(rules.caps.limits) else measured[0]
            voted[name] = measured[-1]
        relations[tables.RELATED] = cut(varied(_fused(voted, depth, itself.shape)), k, rules.popular)
        bought = voted.get(tables.BOUGHT_TOGETHER) or voted.get(tables.ALSO_BOUGHT)
        if bought and variety.kinds is not None:
            relations[tables.COMPLEMENTS] = cut(varied(_complements(bought, variety.kinds, span)), k)
        return relations

    return graph.items.ranges().map(finish, *found.values())


def _neighbors(
    graph: Graph, rules: Rules, settings: Settings, pages: NDArray | None
) -> tuple[dict[str, Blocks[list[Ranked]]], dict[str, _Totals]]:
    """The rankings of each relation that the input supports. The first is published, and the last is built on."""
    similarity, found, totals = settings.similarity, {}, {}
    depth, measure, least = (
        rules.caps.depth(similarity.neighbors),
        measure_of(similarity),
        similarity.min_cooccurrences,
    )

    def only_ranking(product: Product, depth: int, mask: Mask) -> Blocks[list[Ranked]]:
        return top_k_with_sums(product, depth, mask).map(lambda ranked: [ranked])

    if baskets := graph.baskets:
        sold = totals[tables.BOUGHT_TOGETHER] = _Totals.of(baskets)
        found[tables.BOUGHT_TOGETHER] = basket_pairs(
            baskets, sold.per_item, measure, depth, rules.multipliers, least, pages
        )
    for name, kind in ((tables.ALSO_BOUGHT, kinds.PURCHASE), (tables.ALSO_VIEWED, kinds.VIEW)):
        if graph.metadata.kinds & kind:
            people = graph.matrix(kind)
            totals[name], mask = _Totals.of(people), Mask.off_diagonal(people.T, rules.multipliers, least)
            found[name] = only_ranking(Product(people.in_columns(pages).T, people, measure), depth, mask)
    selling = rules.multipliers * ~rules.dormant
    if alike := content.similarity(graph, similarity, pages, targets=selling > 0):
        depth = rules.caps.depth(_length(tables.SIMILAR_CONTENT, graph, settings))
        found[tables.SIMILAR_CONTENT] = only_ranking(alike, depth, Mask.off_diagonal(alike.left, selling))
    return found, totals


def _length(name: str, graph: Graph, settings: Settings) -> int:
    """Other relations grow with the log, but by content every item of a catalog has a full list."""
    affordable = max(settings.recommend.k, settings.rules.content_rows // max(1, graph.items.size))
    neighbors = settings.similarity.neighbors
    return min(neighbors, affordable) if name == tables.SIMILAR_CONTENT else neighbors


def _measured(name: str, found: Ranked, span: range, totals: _Totals | None) -> Relation:
    ranked, sums = found
    evidence = np.zeros(ranked.nnz, _EVIDENCE)
    evidence["source"] = SOURCES.index(name)
    if totals is None:
        return Relation(ranked, evidence).where(ranked.data > 0)  # embeddings can point apart
    both, customers = sums.T if name == tables.BOUGHT_TOGETHER else (sums, sums)
    own, other = (
        csr.per_entry(ranked, totals.per_item[span.start : span.stop]),
        totals.per_item[ranked.indices],
    )
    evidence["cooccurrences"], evidence["customers"] = both, customers
    evidence["confidence"] = both / own
    evidence["lift"] = both.astype(np.float64) * totals.overall / (own * other)
    return Relation(ranked, evidence)


def _complements(bought: Relation, kinds: csr_array, span: range) -> Relation:
    """What is known to be of another kind, and is bought with the item at least as often as chance has it."""
    pairs, own, is_known = bought.ranked, csr.typed(kinds[span.start : span.stop]), csr.lengths(kinds) > 0
    operands = ((block.indptr, block.indices, block.data) for block in (own, kinds))
    cosines = sparse.dots_at(*operands, kinds.shape[1], (pairs.indptr, pairs.indices))
    both_known = csr.per_entry(pairs, is_known[span.start : span.stop]) & is_known[pairs.indices]
    return bought.where(both_known & (cosines < _OTHER_KIND) & (bought.evidence["lift"] >= 1))


def _fused(relations: Mapping[str, Relation], depth: int, shape: tuple[int, int]) -> Relation:
    """The relations' first entries, fused by rank and in no order. A pair that rests on one person is left out."""
    votes = [Relation(csr.typed(csr_array(shape)), _FALLBACK[:0])]
    for name, relation in relations.items():
        places, customers = csr.places(relation.ranked), relation.evidence["customers"]
        weights = _TRUST[name] * np.where(customers > 0, customers / (customers + 2), 1) / (places + _DAMPING)
        weighted = Relation(csr.with_values(relation.ranked, weights), relation.evidence)
        votes.append(weighted.where((customers != 1) & (places < depth)))
    return _summed(votes)


def _summed(votes: Sequence[Relation]) -> Relation:
    """Each pair's votes added up, with the evidence of the largest."""
    block, origins = csr.chain([each.ranked for each in votes])
    rows = csr.row_numbers(block)
    keys = rows.astype(np.int64) << 31 | block.indices
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    repeats = csr.make(np.append(starts, len(order)), np.zeros(len(order)), block.data[order], 1)
    leaders = order[csr.best(repeats, 1)[1]]
    totals = csr.from_rows(
        rows[leaders], block.indices[leaders], csr.reduce_rows(repeats, repeats.data), block.shape
    )
    return Relation(totals, np.concatenate([each.evidence for each in votes])[origins[leaders]])
