"""What kind of thing each item is, as a vector: from its category, its title, its embedding or its other features."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.graph.features import feature_rows, title_words
from cobuy.graph.graph import Graph
from cobuy.models.content import embeddings, unit_rows
from cobuy.recommend.item_numbers import numbers_of

_CATEGORY = re.compile(r"categor|genre|aisle|commodity|^((product|item|article).?)?type(.?name)?$")
_MOST = 0.75  # a value that more of the items have says nothing of their kind
_PRICE_BAND = 0.25  # in natural logarithms
_USUAL_AGREEMENT = 0.15


def kind_vectors(graph: Graph, category_column: str | None) -> csr_array | None:
    """Items x traits, with rows of length 1, or empty where the kind is unknown. None without any content.

    One source serves all items, since two sources' traits have nothing in common: the first that covers nearly
    all the items, or else the one that covers most.
    """
    best, covered = None, 0
    for vectors in _sources(graph, category_column):
        if (count := int(np.count_nonzero(csr.lengths(vectors)))) > covered:
            best, covered = vectors, count
        if covered >= 0.9 * graph.items.size:
            break
    return best


def _sources(graph: Graph, category_column: str | None) -> Iterator[csr_array]:
    rows, size = feature_rows(graph.catalog), graph.items.size
    if category_column:
        yield _by_values(feature_rows(graph.catalog, category_column, "rules.category_column"), size)
    widths = rows.group_by("kind").aggregate([("value", "count_distinct")])
    for column in widths.sort_by([("value_count_distinct", "descending"), ("kind", "ascending")])["kind"]:
        if _CATEGORY.search(column.as_py().lower()):  # the finest level of a hierarchy comes first
            yield _by_values(rows.filter(pc.field("kind") == column), size)
    yield by_title(graph.catalog["title"], numbers_of(graph).get("price", np.full(size, np.nan)))
    if (vectors := embeddings(graph.catalog)) is not None:
        # Text embeddings all point much the same way, so only their differences tell kinds apart.
        known = np.asarray(vectors.any(axis=1))
        yield unit_rows(csr.typed(csr_array((vectors - vectors[known].mean(axis=0)) * known[:, None])))
    yield _by_values(rows, size)


def _by_values(rows: pa.Table, size: int) -> csr_array:
    """The rarer a value, the more it says."""
    values = (
        pc.binary_join_element_wise(rows["kind"], rows["value"], "=").combine_chunks().dictionary_encode()
    )
    links = _links(rows["item"].to_numpy(), values.indices.to_numpy(), size)
    counts = np.bincount(links.indices, minlength=links.shape[1])
    return _weighted(links, np.log((1 + size) / np.maximum(counts, 1)) * (counts <= _MOST * size))


def by_title(titles: pa.ChunkedArray, prices: NDArray) -> csr_array:
    """Title words, weighted by how likely each is to name the thing ("mug") and not its look ("floral").

    Such a word keeps to one end of the titles, mostly the last, and its items cost about the same.
    """
    rows = title_words(titles)
    rows = rows.filter(pc.match_substring_regex(rows["value"], r"^\D."))  # no sizes, years or initials
    items, words = (
        rows["item"].to_numpy(),
        rows["value"].combine_chunks().dictionary_encode().indices.to_numpy(),
    )
    links = _links(items, words, len(titles))
    counts = np.bincount(links.indices, minlength=links.shape[1])

    def share_at(is_end: NDArray) -> NDArray:
        return (np.bincount(words[is_end], minlength=len(counts)) + 0.3) / (counts + 1)

    first, last = share_at(np.diff(items, prepend=-1) > 0), share_at(np.diff(items, append=len(titles)) > 0)
    support = counts / (counts + 2)
    return _weighted(links, support * (last**2 + 0.3 * first**2 + _price_agreement(links, prices)))


def _price_agreement(links: csr_array, prices: NDArray) -> NDArray:
    """For each word, the chance that two of its items are in one price band."""
    priced = np.flatnonzero(prices > 0)
    bands = np.unique(np.log(prices[priced]) // _PRICE_BAND, return_inverse=True)[1]
    by_band = (links.T @ _links(priced, bands, len(prices))).astype(np.float64)
    counts = by_band.sum(axis=1)
    agreeing, pairs = by_band.multiply(by_band).sum(axis=1) - counts, counts * (counts - 1)
    return np.asarray((agreeing + 2 * _USUAL_AGREEMENT) / (pairs + 2))


def _links(items: NDArray, traits: NDArray, size: int) -> csr_array:
    shape = size, traits.max(initial=0) + 1
    return csr.with_values(csr_array((np.ones(len(items)), (items, traits)), shape), 1)


def _weighted(links: csr_array, weights: NDArray) -> csr_array:
    return unit_rows(csr.scaled(csr.where(links, weights[links.indices] > 0), columns=weights))
