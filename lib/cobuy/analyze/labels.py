"""Readable names for groups: what sets each apart from the whole shop. No Spark here."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.analyze.communities import row_shares
from cobuy.engine import csr
from cobuy.graph.features import Features
from cobuy.tables import ITEM, TITLE_KIND

_ITEMS, _FEATURES, _LONGEST = 3, 2, 40
# A feature is distinctive where its share of a group's sales is this far above its share of the shop's.
_MARGIN = 0.05
_WORD = r"\pL{3}|[^\x00-\x{2fff}]"  # scripts such as Chinese have words of one sign


def labels(sales: csr_array, shop: NDArray, catalog: pa.Table, features: Features) -> list[str]:
    """From each group's (groups x items) and the whole shop's buyers per item."""
    shares, overall = row_shares(sales), shop / max(shop.sum(), 1)
    names = pc.coalesce(catalog["title"], catalog[ITEM]).to_pylist()
    top_items, _ = csr.best(shares, _ITEMS, by=_above(shares, overall) + 1)
    top_features = _distinctive(shares, overall, features)
    kinds, keys = features.kinds.to_pylist(), features.keys.to_pylist()

    def mark(feature: int) -> str:
        value = _cut(keys[feature])
        return f'"{value}"' if kinds[feature] == TITLE_KIND else f"{kinds[feature]} {value}"

    def label(items: NDArray, marks: NDArray) -> str:
        parts = ", ".join(map(mark, marks)), "; ".join(_cut(names[item]) for item in items)
        return ": ".join(filter(None, parts))

    return list(map(label, _columns(top_items), _columns(top_features)))


def _distinctive(shares: csr_array, overall: NDArray, features: Features) -> csr_array:
    """Each group's values of catalog columns that stand out or, where none does, the words of its titles."""
    is_column = pc.not_equal(features.kinds, TITLE_KIND).to_numpy(zero_copy_only=False)
    is_word = pc.match_substring_regex(features.keys, _WORD).to_numpy(zero_copy_only=False)
    found = csr.typed((shares @ features.matrix).sorted_indices())
    found = csr.with_values(found, _above(found, overall @ features.matrix))
    found = csr.where(found, (found.data >= _MARGIN) & (is_column | is_word)[found.indices])
    has_column = csr.reduce_rows(found, is_column[found.indices], np.logical_or)
    wanted = is_column[found.indices] | ~csr.per_entry(found, has_column)
    return csr.best(csr.where(found, wanted), _FEATURES)[0]


def _above(shares: csr_array, overall: NDArray) -> NDArray:
    # Just under 1, so that a group that is the whole shop is still named for its best sellers.
    return shares.data - 0.99 * overall[shares.indices]


def _columns(block: csr_array) -> list[NDArray]:
    return np.split(block.indices, block.indptr[1:-1])


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 3].rstrip()}..."
