"""Product pages on held-out baskets: does one item's `related` list hold the others?"""

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.matrix import stack
from cobuy.evaluate.metrics import Metric, Totals, rows_of
from cobuy.graph.graph import Graph
from cobuy.graph.log import Log
from cobuy.ingest import period
from cobuy.recommend.fill import fill
from cobuy.recommend.relations import make_relations
from cobuy.recommend.rules import make_rules
from cobuy.spark import arrow
from cobuy.tables import BASKET, EVENT, FALLBACK, ITEM, RELATED, USER

_MOST_BASKETS, _MOST_ITEMS = 20_000, 200  # they come to the driver
_BASKETS = pa.schema({"items": pa.list_(pa.int64())})


def page_metrics(
    graph: Graph, settings: Settings, test: Log, relevant_events: tuple[str, ...]
) -> list[Metric]:
    """A basket is an order or, without one, a user's day. Its page is that of a seeded one of its items."""
    if not (test.survey.days or BASKET in test.survey.filled):
        return []
    rules, k = make_rules(graph, settings), settings.recommend.k
    lines = test.events.where(F.col(EVENT).isin(*relevant_events)).join(graph.item_ids, ITEM, "inner")
    basket = F.xxhash64(USER, BASKET, F.when(F.col(BASKET).isNull(), period.day())).alias("basket")
    shuffled = F.sort_array(F.collect_set(F.struct(F.xxhash64(USER, BASKET, ITEM), "dst")))["dst"]
    baskets = (
        lines.groupBy(basket).agg(shuffled.alias("items")).where(F.size("items").between(2, _MOST_ITEMS))
    )
    items = arrow.collect(baskets.orderBy("basket").limit(_MOST_BASKETS), _BASKETS)["items"].combine_chunks()
    if not len(items):
        return []
    held = csr.make(
        items.offsets.to_numpy(), items.values.to_numpy(), np.ones(len(items.values)), graph.items.size
    )
    is_page = csr.places(held) == 0
    page, others = csr.where(held, is_page), csr.union([csr.where(held, ~is_page)])
    is_asked = np.isin(np.arange(graph.items.size), page.indices)

    def asked_rows(relations: dict, span: range) -> csr_array:
        ranked = relations[RELATED].ranked
        return csr.where(ranked, csr.per_entry(ranked, is_asked[span.start : span.stop]))

    related = stack(
        make_relations(graph, rules, settings, is_asked).map(asked_rows, graph.items.ranges()).collect()
    )
    lists = {
        RELATED: related[page.indices],
        FALLBACK: fill(csr_array(page.shape), k, rules.caps, rules.popular, page)[0],
    }
    return [
        row
        for model, ranked in lists.items()
        for row in rows_of(Totals.of(csr.typed(ranked), others, csr.lengths(others), k), model, k, "page_")
    ]
