"""The shop's rules, as arrays over the items."""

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
from cobuy.graph.timeline import DAY
from cobuy.recommend.fill import Caps
from cobuy.tables import TITLE_KIND

_EXCLUDED = {"bought": kinds.BOUGHT, "seen": kinds.SEEN, "none": 0}
_REASONS = ("denied", "not allowed", "out of stock", "discontinued")


@dataclass(frozen=True)
class Rules:
    blocked: NDArray  # a place in _REASONS, or -1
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

    @property
    def reasons(self) -> pa.Array:
        return pa.array(_REASONS).take(pa.array(self.blocked, mask=self.blocked < 0))


def make_rules(graph: Graph, settings: Settings) -> Rules:
    rules, notes = settings.rules, []

    def select(selectors: list[str], setting: str) -> NDArray:
        chosen, unmatched = _select(graph, selectors, setting, settings.graph.merge_case)
        if unmatched:
            notes.append(
                f"{setting} matches no item with: {', '.join(unmatched[:5])}{' ...' if unmatched[5:] else ''}."
            )
        return chosen

    stock = graph.catalog["in_stock"]
    conditions = [
        select(rules.deny, "rules.deny"),
        ~select(rules.allow, "rules.allow") if rules.allow is not None else np.zeros(graph.items.size, bool),
        ~stock.fill_null(True).to_numpy(),
        stock.is_null().to_numpy()
        & discontinued(graph.item_stats, graph.metadata.end, rules.discontinued_days),
    ]
    blocked = np.select(conditions, range(len(_REASONS)), -1).astype(np.int8)
    multipliers = (blocked < 0).astype(np.float32)
    for factor in sorted(set(rules.boost.values())):
        multipliers[
            select([name for name, each in rules.boost.items() if each == factor], "rules.boost")
        ] *= factor
    repeatable = select(rules.repeat, "rules.repeat")
    if rules.repeat_rate:
        again = graph.item_stats["repeat_buyers"].to_numpy()
        repeatable |= again >= np.maximum(3, rules.repeat_rate * graph.item_stats["buyers"].to_numpy())
    popularity = graph.popularity * multipliers
    order = np.argsort(-popularity, kind="stable").astype(np.int32)
    caps, excluded_kinds = _caps(graph.catalog, rules.max_per), _EXCLUDED[settings.recommend.exclude]
    return Rules(
        blocked,
        multipliers,
        popularity,
        order[blocked[order] < 0],
        caps,
        excluded_kinds,
        repeatable,
        tuple(notes),
    )


def discontinued(facts: pa.Table, end: int | None, days: float) -> NDArray:
    """Items that sold steadily, and then not at all for longer than chance would explain."""
    if end is None or not days:
        return np.zeros(facts.num_rows, bool)
    first, last = (
        facts[name].cast(pa.int64()).fill_null(end).to_numpy() for name in ("first_sale", "last_sale")
    )
    sales, selling, silent = (
        facts["orders"].to_numpy() + facts["guest_orders"].to_numpy(),
        last - first,
        end - last,
    )
    # Were it still selling, this is the chance that all its sales fell before the silence.
    luck = (selling / np.maximum(selling + silent, 1)) ** np.maximum(sales - 1, 0)
    return (silent >= days * DAY) & (sales >= 5) & (selling >= 7 * DAY) & (luck < 0.01)


def _select(graph: Graph, selectors: list[str], setting: str, any_case: bool) -> tuple[NDArray, list[str]]:
    """The items that ids or `column=value` name, and the selectors that name none."""
    chosen, unmatched = np.zeros(graph.items.size, bool), []
    ids = pa.array(selectors, pa.string())
    numbers = pc.index_in(pc.utf8_upper(ids) if any_case else ids, graph.item_keys)
    chosen[numbers.drop_null().to_numpy()] = True
    for selector in ids.filter(numbers.is_null()).to_pylist():
        column, is_feature, value = (part.strip() for part in selector.partition("="))
        items = []
        if is_feature and column != TITLE_KIND:
            rows = feature_rows(graph.catalog, column, setting)
            items = rows["item"].filter(pc.equal(pc.utf8_lower(rows["value"]), value.lower())).to_pylist()
        chosen[items] = True
        unmatched += [] if items else [selector]
    return chosen, unmatched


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
