"""The shop's rules, as the arrays over the items that the kernels take."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.config import Settings
from cobuy.config.rules import RuleSettings
from cobuy.engine import csr
from cobuy.graph import kinds
from cobuy.graph.features import feature_rows
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.ingest.layouts.names import listed
from cobuy.recommend.fill import Caps
from cobuy.recommend.item_rules import NO_PRODUCT, THRESHOLDS, UNCATALOGED, VERDICTS, judge_items
from cobuy.recommend.likeness import kind_vectors
from cobuy.recommend.popularity import popularity_of
from cobuy.recommend.selectors import Matcher
from cobuy.recommend.variety import Variety
from cobuy.spark import arrow
from cobuy.spark.steps import labeled
from cobuy.tables import EXCLUDED

_WIDEST_RATIO = 100  # of a boosting column's value to its median
_JUDGED: "WeakKeyDictionary[Graph, dict[str, pa.Table]]" = WeakKeyDictionary()


@dataclass(frozen=True)
class Rules:
    reasons: pa.Array  # why each item is blocked, or null
    multipliers: NDArray  # zero where blocked
    popularity: NDArray  # times the multipliers
    popular: NDArray  # the items that are not blocked, best first
    caps: Caps
    variety: Variety  # of personal lists
    excluded_kinds: int
    repeatable: NDArray
    dormant: NDArray  # it has long stopped selling, so content alone must not put it forward
    has_allow_list: bool
    notes: tuple[str, ...]

    def excludes(self, kind: NDArray, items: NDArray) -> NDArray:
        """Whether what a user did with an item keeps it off their list."""
        again = self.repeatable[items] & (kind & kinds.PURCHASE > 0)
        return (kind & self.excluded_kinds > 0) & ~again

    def excluded(self, history: History) -> csr_array:
        return csr.where(history.pairs, self.excludes(history.kinds, history.pairs.indices))

    def depth(self, k: int) -> int:
        """How many candidates a personal list of k items needs."""
        return max(self.caps.depth(k), self.variety.depth(k))

    def varied(self, ranked: csr_array, k: int) -> tuple[csr_array, NDArray]:
        """Personal lists in a varied order, and each entry's former position."""
        return self.variety.rerank(ranked, k)


@dataclass(frozen=True)
class _Layer:
    """What one set of rules says of each item."""

    reasons: pa.Array
    boosts: NDArray
    repeatable: NDArray
    dormant: NDArray
    notes: list[str]


def make_rules(graph: Graph, settings: Settings, *more: RuleSettings) -> Rules:
    """The shop's rules, and any that come on top, such as a placement's. These cannot unblock an item."""
    shop, matcher = settings.rules, Matcher(graph)
    given = [shop, *more]
    layers = [_layer(graph, matcher, each, shop) for each in given]
    reasons = pc.coalesce(*(layer.reasons for layer in layers))
    is_listable = reasons.is_null().to_numpy(zero_copy_only=False)
    boosts = np.prod([layer.boosts for layer in layers], axis=0)
    multipliers = (boosts * is_listable).astype(np.float32)
    popularity = popularity_of(graph.item_stats) * multipliers
    order = np.argsort(-popularity, kind="stable").astype(np.int32)
    strength = max(each.variety for each in given)
    return Rules(
        reasons=reasons,
        multipliers=multipliers,
        popularity=popularity,
        popular=order[is_listable[order]],
        caps=_caps(graph.catalog, given),
        variety=Variety(kind_vectors(graph, shop.category_column) if strength else None, strength),
        excluded_kinds=kinds.mask(EXCLUDED[settings.recommend.exclude]),
        repeatable=np.any([layer.repeatable for layer in layers], axis=0),
        dormant=layers[0].dormant,
        has_allow_list=any(each.allow is not None for each in given),
        notes=(*(note for layer in layers for note in layer.notes), *_surprises(graph, reasons)),
    )


def _layer(graph: Graph, matcher: Matcher, rules: RuleSettings, shop: RuleSettings) -> _Layer:
    selectors = rules.selectors | {"keep": [*shop.keep, *rules.keep]}
    matches = {rule: matcher.match(texts, f"rules.{rule}") for rule, texts in selectors.items()}
    named = {rule: matcher.any_of(found.values()) for rule, found in matches.items()}
    verdicts = _judged(
        graph, shop.model_copy(update=rules.model_dump(include=THRESHOLDS, exclude_defaults=True))
    )
    no_reason = pa.scalar(None, pa.string())
    reasons = pc.coalesce(
        pc.if_else(named["deny"], "denied", no_reason),
        pc.if_else(~named["allow"] & (rules.allow is not None), "not allowed", no_reason),
        pc.if_else(named["keep"], no_reason, verdicts["reason"]),
        pc.if_else(verdicts["sold_out"], "out of stock", no_reason),
    )
    boosts = np.ones(graph.items.size)
    for selector, items in matches["boost"].items():
        boosts[items] *= rules.boost[selector]
    for column, power in rules.boost_by.items():
        boosts *= _relative(matcher.column(column, "rules.boost_by")) ** power
    idle = {
        rule: [text for text in texts if not len(matches[rule][text])]
        for rule, texts in rules.selectors.items()
    }
    return _Layer(
        reasons.combine_chunks(),
        boosts,
        repeatable=named["repeat"] | verdicts["staple"].to_numpy(),
        dormant=verdicts["dormant"].to_numpy() & ~named["keep"],
        notes=[
            f"rules.{rule} matches no item with: {listed(texts, 5)}." for rule, texts in idle.items() if texts
        ],
    )


def _judged(graph: Graph, rules: RuleSettings) -> pa.Table:
    """One query serves every placement that has the shop's thresholds."""
    known, thresholds = _JUDGED.setdefault(graph, {}), rules.model_dump_json(include=THRESHOLDS)
    if thresholds not in known:
        with labeled(graph.engine.spark, "rules"):
            known[thresholds] = arrow.collect(judge_items(graph, rules), VERDICTS).sort_by("number")
    return known[thresholds]


def _relative(values: NDArray) -> NDArray:
    """Each value over the median of the positive ones. A loss demotes an item but does not block it."""
    positive = values[values > 0]
    ratios = values / np.median(positive) if len(positive) else np.ones(len(values))
    return np.clip(np.nan_to_num(ratios, nan=1), 1 / _WIDEST_RATIO, _WIDEST_RATIO)


def _surprises(graph: Graph, reasons: pa.Array) -> list[str]:
    """The shop asked for none of these blocks, so it is told which items they hit."""
    blocked = {
        why: graph.item_keys.filter(pc.equal(reasons, why)).to_pylist() for why in (NO_PRODUCT, UNCATALOGED)
    }
    return [
        f"{why.capitalize()}, and so in no list: {listed(ids, 12)}. To list one, name it in rules.keep."
        for why, ids in blocked.items()
        if ids
    ]


def _caps(catalog: pa.Table, given: Sequence[RuleSettings]) -> Caps:
    """A column that is capped twice has both caps, so the tighter one wins."""
    items, groups = [np.empty(0, int)], [np.empty(0, int)]
    sizes: list[int] = []
    for column, limit in (cap for rules in given for cap in rules.max_per.items()):
        rows = feature_rows(catalog, column, "rules.max_per")
        values = rows["value"].combine_chunks().dictionary_encode()
        items.append(rows["item"].to_numpy())
        groups.append(values.indices.to_numpy() + len(sizes))
        sizes += [limit] * len(values.dictionary)
    places = np.concatenate(items), np.concatenate(groups)
    members = csr_array((np.ones(len(places[0])), places), shape=(catalog.num_rows, len(sizes)))
    return Caps.of(csr.typed(members), np.array(sizes, np.int32))
