"""The lists for visitors whom the shop does not know."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cobuy import tables
from cobuy.config import Settings
from cobuy.graph.features import feature_rows
from cobuy.graph.graph import Graph
from cobuy.recommend.columns import run_table
from cobuy.recommend.rules import Rules

POPULAR_ROWS = 1000


def best_seller_tables(graph: Graph, rules: Rules, settings: Settings, run_id: str) -> dict[str, pa.Table]:
    most = max(POPULAR_ROWS, settings.recommend.k)
    made = {"popular_items": _ranking(graph, rules.popular[:most], rules.popularity, run_id)}
    if "trend" in graph.item_stats.column_names:
        trend = graph.item_stats["trend"].to_numpy() * rules.multipliers
        rising = rules.popular[trend[rules.popular] > 0]
        steepest = rising[np.argsort(-trend[rising], kind="stable")]
        made["trending_items"] = _ranking(graph, steepest[:most], trend, run_id)
    named = sorted(pc.unique(feature_rows(graph.catalog)["kind"]).to_pylist())
    guesses = (name for name in named if any(word in name.lower() for word in ("categor", "genre")))
    if column := settings.rules.category_column or next(guesses, None):
        made["popular_by_category"] = _popular_by(graph, rules, column, settings.recommend.k, run_id)
    return made


def _ranking(graph: Graph, items: NDArray, scores: NDArray, run_id: str) -> pa.Table:
    ranks = np.arange(1, len(items) + 1, dtype=np.int32)
    columns = [ranks, graph.item_keys.take(items), scores[items].astype(np.float64)]
    return run_table(tables.POPULAR_ITEMS, columns, run_id)


def _popular_by(graph: Graph, rules: Rules, column: str, k: int, run_id: str) -> pa.Table:
    rows = feature_rows(graph.catalog.take(rules.popular), column, "rules.category_column").sort_by("value")
    categories = rows["value"].combine_chunks().dictionary_encode().indices.to_numpy()
    ranks = np.arange(len(categories)) - np.searchsorted(categories, categories) + 1
    items = rules.popular[rows["item"].to_numpy()]
    columns = [
        rows["value"],
        ranks.astype(np.int32),
        graph.item_keys.take(items),
        rules.popularity[items].astype(np.float64),
    ]
    return run_table(tables.POPULAR_BY_CATEGORY, columns, run_id).filter(ranks <= max(100, k))
