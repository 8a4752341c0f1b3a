"""Which product each item id stands for: case variants merged, variants folded, non-products dropped."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from cobuy import tables
from cobuy.config.modeling import GraphSettings
from cobuy.errors import CobuyError
from cobuy.graph.features import feature_rows

_CHARGES = r"^(dotcom )?(postage|shipping|delivery|carriage|freight|discount|bank charges|.* fee)( .{0,10})?$"

Namer = Callable[[pa.Array], pa.Array]


def product_namer(catalog: pa.Table, settings: GraphSettings) -> Namer:
    """A function from item ids to their products' ids, with null for what is no product."""
    spell = pc.utf8_upper if settings.merge_case else lambda ids: ids
    variants = parents = pa.array([], pa.string())
    if settings.parent_column:
        links = feature_rows(catalog, settings.parent_column, "graph.parent_column")
        variants = spell(catalog[tables.ITEM].take(links["item"]).combine_chunks())
        parents = spell(links["value"].combine_chunks())

    def name(ids: pa.Array) -> pa.Array:
        products = pc.coalesce(parents.take(pc.index_in(spell(ids), variants)), spell(ids))
        if not settings.exclude_items:
            return products
        pairs = zip(ids.to_pylist(), products.to_pylist(), strict=True)
        return pa.array(
            [None if _matches(settings.exclude_items, pair) else pair[1] for pair in pairs], pa.string()
        )

    return name


def _matches(patterns: list[re.Pattern[str]], ids: tuple[str, str]) -> bool:
    return any(pattern.fullmatch(text) for pattern in patterns for text in ids)


def fold_catalog(catalog: pa.Table, name: Namer) -> pa.Table:
    """One row per product. It has all its variants' features, and is in stock if any of them is."""
    ids = catalog[tables.ITEM].combine_chunks()
    products = name(ids)
    catalog, ids, products = (each.filter(products.is_valid()) for each in (catalog, ids, products))
    if products.equals(ids):
        return catalog
    groups = defaultdict(list)
    for product, row in zip(products.to_pylist(), catalog.to_pylist(), strict=True):
        groups[product].append(row)
    return pa.Table.from_pylist([_merge(product, rows) for product, rows in groups.items()], catalog.schema)


def _merge(product: str, rows: list[dict]) -> dict:
    rows.sort(key=lambda row: (row[tables.ITEM] != product, row[tables.ITEM]))
    features = defaultdict(set)
    for row in rows:
        for column, values in row["features"] or []:
            features[column].update(values)
    return rows[0] | {
        tables.ITEM: product,
        "title": next((row["title"] for row in rows if row["title"]), None),
        "in_stock": max((row["in_stock"] for row in rows if row["in_stock"] is not None), default=None),
        "listed": any(row["listed"] for row in rows),
        "features": [(column, sorted(values)) for column, values in sorted(features.items())],
    }


def doubts(items: pa.Table) -> list[str]:
    """Notes on ids that look like one product spelled twice, or like no product. Items come by popularity."""
    ids, notes = items[tables.ITEM], []
    upper = pc.utf8_upper(ids)
    if twins := len(ids) - pc.count_distinct(upper).as_py():
        example = Counter(upper.to_pylist()).most_common(1)[0][0]
        spellings = " and ".join(ids.filter(pc.equal(upper, example)).to_pylist()[:2])
        notes.append(
            f"{twins:,} item ids differ from another only in case, such as {spellings}. "
            "To merge them, set graph.merge_case=true."
        )
    suspect = pc.match_substring_regex(items["title"], _CHARGES, ignore_case=True).fill_null(False)
    wordy = pc.invert(pc.match_substring_regex(ids, r"\d"))
    if pc.mean(wordy).as_py() < 0.02 and pc.mean(pc.match_substring_regex(ids, r"^\d{3}")).as_py() > 0.9:
        suspect = pc.or_(suspect, wordy)
    if odd := ids.filter(suspect).to_pylist():
        notes.append(
            f"These may not be products: {', '.join(odd[:8])}{' ...' if odd[8:] else ''}. "
            "To keep them out of the lists, set graph.exclude_items."
        )
    return notes


def mismatch(items: pa.Table, facts: pa.Table) -> list[str]:
    """A note if the catalog lacks most of the log's items, as when one spells an id 10 and the other 10.0."""
    listed, used = facts["listed"].to_numpy(), facts["users"].to_numpy() > 0
    if not listed.any() or listed[used].mean() >= 0.5:
        return []
    lacking, example = items[tables.ITEM].filter(used & ~listed), items[tables.ITEM].filter(listed)[-1]
    return [
        f"The catalog lacks {len(lacking):,} of the log's {used.sum():,} items, such as {lacking[0]}. "
        f"Its ids look like {example}."
    ]


def require_products(products: pa.Array, events: int) -> None:
    if not len(products):
        raise CobuyError(
            f"graph.exclude_items matches the items of all {events:,} events. Narrow its patterns."
        )
