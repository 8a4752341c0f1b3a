"""Readable names for groups: what sets each apart from the whole shop. No Spark here."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.analyze.communities import row_shares
from cobuy.engine import csr
from cobuy.graph.features import Features
from cobuy.tables import ITEM, TITLE_KIND

_ITEMS, _FEATURES, _CANDIDATES, _LONGEST = 3, 2, 8, 40
_PATH_STEP = re.compile(r"(\s*(::|[>/\\\u203a\u00bb\u2192])\s*|(?<=[^\W\d])\.(?=[^\W\d]))+(?=\w)")
# A feature is distinctive where its share of a group's sales is this far above its share of the shop's.
_MARGIN = 0.05
_WORD = r"\pL{3}|[^\x00-\x{2fff}]"  # scripts such as Chinese have words of one sign


def labels(sales: csr_array, shop: NDArray, catalog: pa.Table, features: Features) -> list[str]:
    """From each group's (groups x items) and the whole shop's buyers per item."""
    shares, overall = row_shares(sales), shop / max(shop.sum(), 1)
    top_items = _columns(csr.best(shares, _ITEMS, by=_above(shares, overall) + 1)[0])
    top_features = _telling_apart(_columns(_distinctive(shares, overall, features)))
    titles = _shortened(pc.coalesce(catalog["title"], catalog[ITEM]), top_items, _start)
    values, kinds = _shortened(features.keys, top_features, _start_or_path_end), features.kinds.to_pylist()

    def mark(feature: int) -> str:
        return (
            f'"{values[feature]}"' if kinds[feature] == TITLE_KIND else f"{kinds[feature]} {values[feature]}"
        )

    def label(items: list[int], marks: list[int]) -> str:
        parts = ", ".join(map(mark, marks)), "; ".join(titles[item] for item in items)
        return ": ".join(filter(None, parts))

    return list(map(label, top_items, top_features))


def _distinctive(shares: csr_array, overall: NDArray, features: Features) -> csr_array:
    """Each group's values of catalog columns that stand out or, where none does, the words of its titles."""
    is_column = pc.not_equal(features.kinds, TITLE_KIND).to_numpy(zero_copy_only=False)
    is_word = pc.match_substring_regex(features.keys, _WORD).to_numpy(zero_copy_only=False)
    found = csr.typed((shares @ features.matrix).sorted_indices())
    found = csr.with_values(found, _above(found, overall @ features.matrix))
    found = csr.where(found, (found.data >= _MARGIN) & (is_column | is_word)[found.indices])
    has_column = csr.reduce_rows(found, is_column[found.indices], np.logical_or)
    wanted = is_column[found.indices] | ~csr.per_entry(found, has_column)
    return csr.best(csr.where(found, wanted), _CANDIDATES)[0]


def _above(shares: csr_array, overall: NDArray) -> NDArray:
    # Just under 1, so that a group that is the whole shop is still named for its best sellers.
    return shares.data - 0.99 * overall[shares.indices]


def _telling_apart(candidates: list[list[int]]) -> list[list[int]]:
    """Each group's first features. Where groups would get the same ones, the last gives way to one of its own."""
    counts: dict[frozenset[int], Counter[int]] = defaultdict(Counter)
    for features in candidates:
        counts[frozenset(features[:_FEATURES])].update(features)

    def chosen(features: list[int]) -> list[int]:
        kept, spare = features[: _FEATURES - 1], features[_FEATURES - 1 :]
        uses = counts[frozenset(features[:_FEATURES])]
        return kept + sorted(spare, key=lambda feature: uses[feature] > 1)[:1]

    return list(map(chosen, candidates))


def _columns(block: csr_array) -> list[list[int]]:
    return [row.tolist() for row in np.split(block.indices, block.indptr[1:-1])]


def _shortened(texts: pa.Array, rows: list[list[int]], cut: Callable[[str], str]) -> dict[int, str]:
    """The texts that the rows name. Those that would become the same stay whole."""
    whole = {place: texts[place].as_py() for row in rows for place in row}
    short = {text: cut(text) if len(text) > _LONGEST else text for text in whole.values()}
    uses = Counter(short.values())
    return {place: short[text] if uses[short[text]] == 1 else text for place, text in whole.items()}


def _start(text: str) -> str:
    return f"{text[: _LONGEST - 3].rstrip()}..."


def _start_or_path_end(text: str) -> str:
    """A category path is told by its end: as many of its last steps as fit, and at least one."""
    ends = [text[step.end() :] for step in _PATH_STEP.finditer(text)]
    if not ends:
        return _start(text)
    return "..." + next((end for end in ends if len(end) <= _LONGEST - 3), ends[-1])
