"""The rows of the published tables about items."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from cobuy import tables
from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.graph.graph import Graph
from cobuy.recommend.best_sellers import best_seller_tables
from cobuy.recommend.columns import coded, labels, run_table
from cobuy.recommend.item_numbers import with_ages
from cobuy.recommend.relations import SOURCES, Relation
from cobuy.recommend.rules import Rules


def similar_items(graph: Graph, relations: Blocks[dict[str, Relation]], run_id: str) -> Blocks[pa.Table]:
    items = graph.engine.broadcast(graph.item_keys)

    def rows(name: str, relation: Relation, start: int) -> pa.Table:
        ranked, evidence = relation.ranked, relation.evidence
        uncounted = evidence["cooccurrences"] == 0
        columns = [
            items.value.take(csr.row_numbers(ranked) + start),
            labels(np.zeros(ranked.nnz), [name]),
            csr.places(ranked) + 1,
            coded(ranked.indices, items.value),
            ranked.data.astype(np.float64),
            pa.array(evidence["cooccurrences"].astype(np.int64), mask=uncounted),
            labels(evidence["source"], SOURCES),
            labels(np.zeros(ranked.nnz), [run_id]),
            *(pa.array(evidence[column].copy(), mask=uncounted) for column in ("lift", "confidence")),
        ]
        return pa.table(columns, tables.SIMILAR_ITEMS.names)

    def all_rows(found: Mapping[str, Relation], span: range) -> pa.Table:
        return pa.concat_tables(rows(name, relation, span.start) for name, relation in found.items())

    return relations.map(all_rows, graph.items.ranges())


def catalog_tables(graph: Graph, rules: Rules, settings: Settings, run_id: str) -> dict[str, pa.Table]:
    """The tables that grow only with the catalog."""
    blocked = run_table(tables.BLOCKED_ITEMS, [graph.item_keys, rules.reasons], run_id)
    return {
        "items": with_ages(graph).append_column("repeatable", pa.array(rules.repeatable)),
        "blocked_items": blocked.filter(rules.reasons.is_valid()),
        **best_seller_tables(graph, rules, settings, run_id),
    }
