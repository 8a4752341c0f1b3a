"""What a run tells its user about the graph."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from cobuy import tables
from cobuy.graph.graph import Graph

_CHARGES = r"^(dotcom )?(postage|shipping|delivery|carriage|freight|discount|bank charges|.* fee)( .{0,10})?$"
_NOTABLE = {
    "fully_returned": "purchases were fully returned",
    "returns_without_purchase": "returns have no purchase",
    "disliked": "low ratings count as seen, not liked",
    "guest_orders": "guest orders count toward popularity and bought_together",
    "crawlers": "users have more items than graph.max_items_per_user, and are not learned from",
    "stray_times": "events lie in the future or far from all others, so their times count as unknown",
}


def graph_notes(graph: Graph) -> list[str]:
    counts = graph.metadata.counts
    notes = [f"{counts[name]:,} {words}." for name, words in _NOTABLE.items() if counts[name]]
    return notes + doubts(graph.catalog) + mismatch(graph.catalog, graph.item_stats)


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
