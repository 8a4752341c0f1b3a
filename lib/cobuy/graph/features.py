"""Items' features: the values of catalog columns, and the words of titles."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.errors import CobuyError
from cobuy.tables import TITLE_KIND

MAX_TITLE_WORDS = 40


@dataclass(frozen=True)
class Features:
    kinds: pa.Array
    keys: pa.Array
    matrix: csr_array  # items x features, binary


def feature_rows(catalog: pa.Table, column: str | None = None, setting: str = "") -> pa.Table:
    """(item, kind, value) for all catalog columns, or for the one that a setting names. `item` is a row."""
    cell = catalog["features"].type
    entries = (
        catalog["features"].combine_chunks().cast(pa.list_(pa.struct([cell.key_field, cell.item_field])))
    )
    kinds, lists = entries.flatten().flatten()
    owners = pc.list_parent_indices(lists)
    rows = pa.table(
        {
            "item": pc.list_parent_indices(entries).take(owners),
            "kind": kinds.take(owners),
            "value": lists.flatten(),
        }
    )
    if column is None:
        return rows
    chosen = rows.filter(pc.equal(pc.utf8_lower(rows["kind"]), column.lower()))
    if not chosen.num_rows:
        known = ", ".join(sorted(pc.unique(kinds).to_pylist())) or "none; give a catalog with --items"
        raise CobuyError(f"{setting} names the catalog column {column}, but its features are: {known}.")
    return chosen


def number_features(items: pa.Table) -> Features:
    """The features of items that are in their final order, numbered by falling frequency."""
    lists = pc.split_pattern_regex(pc.utf8_lower(items["title"].combine_chunks()), r"[^\pL\pM\pN]+")
    lists = pc.list_slice(lists, 0, MAX_TITLE_WORDS)
    words = {
        "item": pc.list_parent_indices(lists),
        "kind": pa.repeat(TITLE_KIND, len(lists.flatten())),
        "value": lists.flatten(),
    }
    rows = pa.concat_tables([feature_rows(items), pa.table(words)]).filter(pc.field("value") != "")
    grouped = rows.group_by(["kind", "value"]).aggregate([("item", "distinct")])
    grouped = grouped.append_column("degree", pc.list_value_length(grouped["item_distinct"]))
    grouped = grouped.sort_by([("degree", "descending"), ("kind", "ascending"), ("value", "ascending")])
    members = grouped["item_distinct"].combine_chunks()
    owners = members.flatten().to_numpy()
    by_feature = csr.make(members.offsets.to_numpy(), owners, np.ones(len(owners)), items.num_rows)
    return Features(
        grouped["kind"].combine_chunks(), grouped["value"].combine_chunks(), csr.typed(by_feature.T.tocsr())
    )
