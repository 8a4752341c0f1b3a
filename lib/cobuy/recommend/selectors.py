"""Which items a selector names: an id, or a comparison such as `brand=Acme` or `price<5`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cobuy.config.rules import Comparison
from cobuy.errors import CobuyError
from cobuy.graph.features import feature_rows, folded
from cobuy.graph.graph import Graph
from cobuy.ingest.layouts.names import listed
from cobuy.recommend.item_numbers import AGE, numbers_of
from cobuy.tables import TITLE_KIND

_OPERATORS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "=": np.equal,
    "!=": np.not_equal,
}


def select_items(graph: Graph, selectors: Sequence[str], setting: str) -> NDArray:
    """Whether any of the selectors names each item. `setting` says in an error where they came from."""
    matcher = Matcher(graph)
    return matcher.any_of(matcher.match(selectors, setting).values())


@dataclass
class Matcher:
    """Matches selectors against a graph's items, and reads no more of the catalog than they need."""

    graph: Graph

    def match(self, selectors: Sequence[str], setting: str) -> dict[str, NDArray]:
        """The numbers of the items that each selector names. An id wins over a comparison that is spelled alike."""
        ids, keys = pa.array(selectors, pa.string()), self.graph.item_keys
        places = pc.index_in(ids, keys) if selectors else ids
        if places.null_count:  # ids that differ only in case may have become one item
            places = pc.coalesce(places, pc.index_in(pc.utf8_upper(ids), pc.utf8_upper(keys)))
        return {
            selector: self._compared(selector, setting) if place is None else np.array([place])
            for selector, place in zip(selectors, places.to_pylist(), strict=True)
        }

    def any_of(self, matches: Iterable[NDArray]) -> NDArray:
        named = np.zeros(self.graph.items.size, bool)
        for items in matches:
            named[items] = True
        return named

    def column(self, name: str, setting: str) -> NDArray:
        """A numeric column's value for each item, or NaN."""
        if name.lower() not in self._numbers:
            known = listed(sorted(self._numbers)) or "none; give a catalog with --items"
            raise CobuyError(f"{setting} names the column {name}, but the items' numbers are: {known}.")
        return self._numbers[name.lower()]

    def _compared(self, selector: str, setting: str) -> NDArray:
        nothing = np.empty(0, int)
        if not (comparison := Comparison.parse(selector)) or comparison.column == TITLE_KIND:
            return nothing
        name, number = comparison.column.lower(), comparison.number
        if comparison.is_equality and name in self._kinds:
            return self._by_text(comparison)
        if number is not None and (name in self._numbers or name in self._kinds):
            values = self.column(comparison.column, setting)
            return np.flatnonzero(_OPERATORS[comparison.operator](values, number) & ~np.isnan(values))
        if name in self._numbers or name in self._kinds:
            raise CobuyError(f"{setting} has {selector}, which needs a number such as 4.99 on its right.")
        if number is None and not comparison.is_equality:
            return nothing  # an id such as "Tea > Green", of no item
        if name == AGE:
            raise CobuyError(f"{setting} has {selector}, but the events have no times to tell an age by.")
        raise CobuyError(
            f"{setting} has {selector}, but the items have no column {comparison.column}. "
            f"Their features are: {listed(sorted(self._kinds)) or 'none'}. "
            f"Their numbers are: {listed(sorted(self._numbers)) or 'none'}."
        )

    def _by_text(self, comparison: Comparison) -> NDArray:
        name, [value] = comparison.column.lower(), folded(pa.array([comparison.value]))
        rows = self._features.filter((pc.field("kind") == name) & (pc.field("value") == value))
        is_equal = self.any_of([rows["item"].to_numpy()])
        if name in self._numbers:  # a size of 8 is one of 8.0
            is_equal |= self._numbers[name] == comparison.number
        return np.flatnonzero(is_equal == (comparison.operator == "="))

    @cached_property
    def _features(self) -> pa.Table:
        rows = feature_rows(self.graph.catalog)
        return pa.table([rows["item"], pc.utf8_lower(rows["kind"]), folded(rows["value"])], rows.column_names)

    @cached_property
    def _kinds(self) -> set[str]:
        return set(pc.unique(self._features["kind"]).to_pylist())

    @cached_property
    def _numbers(self) -> dict[str, NDArray]:
        return numbers_of(self.graph)
