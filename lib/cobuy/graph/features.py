"""Items' features: the values of catalog columns, and the words of titles."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.errors import CobuyError
from cobuy.ingest.readers.nested import map_entries
from cobuy.tables import EDGES, HAS_FEATURE, ITEM_KIND, TITLE_KIND, VERTICES

MAX_TITLE_WORDS = 40


@dataclass(frozen=True, eq=False)
class Features:
    kinds: pa.Array
    keys: pa.Array
    matrix: csr_array  # items x features, binary

    @property
    def degrees(self) -> NDArray:
        return np.bincount(self.matrix.indices, minlength=len(self.keys))

    def vertices(self, items: pa.ChunkedArray, buyers: pa.ChunkedArray) -> pa.Table:
        """The rows of `vertices` for the items, and then for these features."""
        kinds = pa.concat_arrays([pa.repeat(ITEM_KIND, len(items)), self.kinds])
        keys, degrees = pa.chunked_array([*items.chunks, self.keys]), np.concatenate([buyers, self.degrees])
        return pa.table([np.arange(len(keys)), kinds, keys, degrees], schema=VERTICES)

    def edges(self) -> pa.Table:
        links = self.matrix
        known = [
            csr.row_numbers(links),
            links.indices + links.shape[0],
            pa.repeat(HAS_FEATURE, links.nnz),
            links.data,
        ]
        return pa.table(known + [pa.nulls(links.nnz)] * (len(EDGES) - len(known)), EDGES.names).cast(EDGES)


def feature_rows(catalog: pa.Table, column: str | None = None, setting: str = "") -> pa.Table:
    """(item, kind, value) for all catalog columns, or for the one that a setting names. `item` is a row."""
    entries = map_entries(catalog["features"].combine_chunks())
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


def folded(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Equal for texts that differ only in case or Unicode form."""
    return pc.utf8_lower(pc.utf8_normalize(text, "NFKC"))


def title_words(titles: pa.ChunkedArray) -> pa.Table:
    """(item, kind, value) for the titles' words, in their order. `item` is a row."""
    lists = pc.split_pattern_regex(folded(titles.combine_chunks()), r"[^\pL\pM\pN]+")
    lists = pc.list_slice(lists, 0, MAX_TITLE_WORDS)
    words = lists.flatten()
    rows = {"item": pc.list_parent_indices(lists), "kind": pa.repeat(TITLE_KIND, len(words)), "value": words}
    return pa.table(rows).filter(pc.field("value") != "")


def number_features(items: pa.Table) -> Features:
    """The features of items that are in their final order, numbered by falling frequency."""
    rows = pa.concat_tables(
        [feature_rows(items).filter(pc.field("value") != ""), title_words(items["title"])]
    )
    grouped = rows.group_by(["kind", "value"]).aggregate([("item", "distinct")])
    grouped = grouped.append_column("degree", pc.list_value_length(grouped["item_distinct"]))
    grouped = grouped.sort_by([("degree", "descending"), ("kind", "ascending"), ("value", "ascending")])
    members = grouped["item_distinct"].combine_chunks()
    owners = members.flatten().to_numpy()
    by_feature = csr.make(members.offsets.to_numpy(), owners, np.ones(len(owners)), items.num_rows)
    return Features(
        grouped["kind"].combine_chunks(), grouped["value"].combine_chunks(), csr.typed(by_feature.T.tocsr())
    )
