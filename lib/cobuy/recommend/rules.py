"""The shop's rules, as the arrays over the items that the kernels take."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.graph import kinds
from cobuy.graph.features import feature_rows
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.recommend.fill import Caps
from cobuy.recommend.item_rules import VERDICTS, judge_items, selectors_of
from cobuy.recommend.popularity import popularity_of
from cobuy.spark import arrow
from cobuy.spark.steps import labeled
from cobuy.tables import EXCLUDED


@dataclass(frozen=True)
class Rules:
    reasons: pa.Array  # why each item is blocked, or null
    multipliers: NDArray  # zero where blocked
    popularity: NDArray  # times the multipliers
    popular: NDArray  # the items that are not blocked, best first
    caps: Caps
    excluded_kinds: int
    repeatable: NDArray
    notes: tuple[str, ...]

    def excludes(self, kind: NDArray, items: NDArray) -> NDArray:
        """Whether what a user did with an item keeps it off their list."""
        again = self.repeatable[items] & (kind & kinds.PURCHASE > 0)
        return (kind & self.excluded_kinds > 0) & ~again

    def excluded(self, history: History) -> csr_array:
        return csr.where(history.pairs, self.excludes(history.kinds, history.pairs.indices))


def make_rules(graph: Graph, settings: Settings) -> Rules:
    with labeled(graph.engine.spark, "rules"):
        verdicts = arrow.collect(judge_items(graph, settings), VERDICTS).sort_by("number")
    multipliers = verdicts["multiplier"].to_numpy().copy()
    popularity = popularity_of(graph.item_stats) * multipliers
    order = np.argsort(-popularity, kind="stable").astype(np.int32)
    return Rules(
        verdicts["reason"].combine_chunks(),
        multipliers,
        popularity,
        order[verdicts["reason"].is_null().to_numpy()[order]],
        _caps(graph.catalog, settings.rules.max_per),
        kinds.mask(EXCLUDED[settings.recommend.exclude]),
        verdicts["repeatable"].to_numpy(),
        _unmatched(selectors_of(settings), set(pc.list_flatten(verdicts["selectors"]).unique().to_pylist())),
    )


def _unmatched(selectors: list[tuple[str, str]], matched: set[int]) -> tuple[str, ...]:
    idle: dict[str, list[str]] = {}
    for place, (rule, selector) in enumerate(selectors):
        if place not in matched:
            idle.setdefault(rule, []).append(selector)
    return tuple(
        f"rules.{rule} matches no item with: {', '.join(texts[:5])}{' ...' if texts[5:] else ''}."
        for rule, texts in idle.items()
    )


def _caps(catalog: pa.Table, limits: dict[str, int]) -> Caps:
    items, groups = [np.empty(0, int)], [np.empty(0, int)]
    sizes: list[int] = []
    for column, limit in limits.items():
        rows = feature_rows(catalog, column, "rules.max_per")
        values = rows["value"].combine_chunks().dictionary_encode()
        items.append(rows["item"].to_numpy())
        groups.append(values.indices.to_numpy() + len(sizes))
        sizes += [limit] * len(values.dictionary)
    places = np.concatenate(items), np.concatenate(groups)
    members = csr_array((np.ones(len(places[0])), places), shape=(catalog.num_rows, len(sizes)))
    return Caps.of(csr.typed(members), np.array(sizes, np.int32))
