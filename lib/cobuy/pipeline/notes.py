"""What a run tells its user about the graph."""

import pyarrow as pa

from cobuy import tables
from cobuy.graph.graph import Graph
from cobuy.ingest.cleaning.times import DAY, SECOND

_NOTABLE = {
    "fully_returned": "purchases were fully returned",
    "returns_without_purchase": "returns have no purchase",
    "disliked": "low ratings count as seen, not liked",
    "guest_orders": "guest orders count toward popularity and bought_together",
    "crawlers": "users have more items than graph.max_items_per_user, and count nowhere",
    "user_aliases": "emails and anonymous ids stand for another id of the same person, as user_aliases lists",
    "merged_spellings": "item ids differ from another only in case and have its title, so they are that item",
    "stray_times": "events lie in the future or far from all others, so their times count as unknown",
}


def graph_notes(graph: Graph, counts: dict[str, int]) -> list[str]:
    notes = [f"{counts[name]:,} {words}." for name, words in _NOTABLE.items() if counts.get(name)]
    if half_life := counts["demand_half_life"]:
        notes.append(f"Best sellers count a sale half after {half_life * SECOND / DAY:,.2f} days.")
    if not counts["users"]:
        notes.append("No event names a customer, so there are lists for items and none for users.")
    return notes + mismatch(graph.catalog, graph.item_stats)


def mismatch(items: pa.Table, item_stats: pa.Table) -> list[str]:
    """A note if the catalog lacks most of the log's items, as when one spells an id 10 and the other 10.0."""
    listed, used = item_stats["listed"].to_numpy(), item_stats["users"].to_numpy() > 0
    if not listed.any() or listed[used].mean() >= 0.5:
        return []
    lacking, example = items[tables.ITEM].filter(used & ~listed), items[tables.ITEM].filter(listed)[-1]
    return [
        f"The catalog lacks {len(lacking):,} of the log's {used.sum():,} items, such as {lacking[0]}. "
        f"Its ids look like {example}."
    ]
