"""The part of `similar_items` that the page holds. An item is known by its place in the order of demand."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cobuy.query.snapshot import Snapshot
from cobuy.report import glossary
from cobuy.report.glossary import Words
from cobuy.report.item_columns import among
from cobuy.tables import FALLBACK, ITEM, RELATED, SIMILAR_CONTENT

_DEPTHS = (20, 10, 5)  # lists are shortened before any item loses them
_NEIGHBOR = "similar_item_id"
# 0 stands for no such evidence.
_EVIDENCE = {
    "shared": "coalesce(cooccurrences, 0)",
    "lift": "coalesce(round(cast(lift as double), case when lift < 10 then 1 else 0 end), 0)",
    "confidence": "cast(coalesce(round(100 * cast(confidence as double)), 0) as int)",
    "alike": f"case when relation = '{SIMILAR_CONTENT}' then cast(round(100 * score) as int) else 0 end",
}


@dataclass(frozen=True)
class ItemLists:
    count: int  # the first items, which have their lists
    links: pa.Table  # by item and rank
    lengths: pa.Table  # of each published list

    @classmethod
    def of(cls, shop: Snapshot, keys: pa.Array, most_items: int, most_links: int) -> "ItemLists":
        def placed(query: str, count: int, *columns: str) -> pa.Table:
            rows = among(shop.stream(query), keys[:count])
            for name in columns:
                rows = rows.drop_columns(name).append_column(name, pc.index_in(rows[name], keys))
            return rows.drop_null()

        query = "select item_id, relation, cast(max(rank) as int) as length from similar_items group by 1, 2"
        lengths = placed(query, most_items, ITEM)
        depth, count = _extent(lengths, most_items, most_links)
        evidence = ", ".join(f"{value} as {name}" for name, value in _EVIDENCE.items())
        query = f"""select item_id, relation, cast(rank as int) as rank, {_NEIGHBOR},
            coalesce(source, relation) as source, {evidence} from similar_items where rank <= {depth}"""
        links = placed(query, count, ITEM, _NEIGHBOR).sort_by([(ITEM, "ascending"), ("rank", "ascending")])
        return cls(count, links, lengths)

    @property
    def neighbors(self) -> NDArray:
        return np.asarray(self.links[_NEIGHBOR])

    def first(self, count: int) -> "ItemLists":
        return replace(self, count=count, links=self.links.filter(pc.field(ITEM) < count))

    def relations(self, packed_items: NDArray, words: Words) -> list[dict[str, Any]]:
        """Each relation's lists end to end, with each neighbor's place among the sorted `packed_items`."""
        present = sorted(self.links["relation"].unique().to_pylist())
        names = (name for name in dict.fromkeys([*glossary.RELATIONS, *present]) if name in present)
        return [self._relation(name, packed_items, words) for name in names]

    def _relation(self, name: str, packed_items: NDArray, words: Words) -> dict[str, Any]:
        links, lengths = (rows.filter(pc.field("relation") == name) for rows in (self.links, self.lengths))
        sources = links["source"].combine_chunks().dictionary_encode()
        published = np.bincount(lengths[ITEM], lengths["length"], self.count)[: self.count]
        return {
            **asdict(glossary.look_up(glossary.RELATIONS, name, words)),
            "shown": np.bincount(links[ITEM], minlength=self.count).tolist(),
            "published": published.astype(int).tolist(),
            "place": np.searchsorted(packed_items, links[_NEIGHBOR]).tolist(),
            **{column: np.asarray(links[column]).tolist() for column in _EVIDENCE},
            "source": np.asarray(sources.indices).tolist(),
            "sources": [_source(source, name, words) for source in sources.dictionary.to_pylist()],
        }


def _extent(lengths: pa.Table, items: int, most_links: int) -> tuple[int, int]:
    """How deep the lists can go, and for how many of the first items to try."""
    for depth in _DEPTHS:
        links = np.bincount(lengths[ITEM], np.minimum(lengths["length"], depth), items).cumsum()
        if not items or links[-1] <= most_links:
            return depth, items
    # Links without evidence pack smaller than expected, and packing drops whatever does not fit.
    return depth, int(np.searchsorted(links, 2 * most_links, "right"))


def _source(source: str, relation: str, words: Words) -> dict[str, str | None]:
    """What its count counts and, in the list that draws on all others, its name."""
    name = words.best_sellers if source == FALLBACK else glossary.look_up(glossary.RELATIONS, source).title
    return {
        "noun": glossary.SHARED.get(source, "customer"),
        "name": name.lower() if relation == RELATED else None,
    }
