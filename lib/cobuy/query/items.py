"""One item: its neighbors, group and features."""

from dataclasses import dataclass

import pyarrow as pa

from cobuy.errors import CobuyError
from cobuy.query.answer import Answer, counted
from cobuy.query.network import relationships
from cobuy.query.render import printable
from cobuy.query.snapshot import Out, Snapshot
from cobuy.tables import ITEM_KIND, PURCHASES, RELATED


@dataclass(frozen=True)
class Item:
    key: str
    vertex: int
    buyers: int
    details: pa.Table  # its row of `items`, without the embedding
    repeatable: bool  # whether the rules let its own buyers get it again
    blocked: str | None  # why the shop's rules keep it out of every list

    @property
    def title(self) -> str | None:
        return self.details["title"][0].as_py()

    @property
    def name(self) -> str:
        return f"{self.key} ({self.title})" if self.title else self.key


def show_item(out: Out, item_id: str, limit: int = 10) -> Answer:
    """`limit` cuts each relation's list."""
    shop = Snapshot(out)
    item = find_item(shop, item_id)
    if item is None:
        raise CobuyError(printable(f"{item_id} is not a product: graph.exclude_items matches it."))
    neighbors = shop.select(
        """select relation, rank, similar_item_id, score, cooccurrences, lift, confidence, source
        from similar_items where item_id = $item and rank <= $most
        order by relation != $related, relation, rank""",
        item=item.key,
        most=limit,
        related=RELATED,
    )
    group = shop.select("select group_id, size, label from item_groups where item_id = $item", item=item.key)
    standing = f"has {counted(item.buyers, 'buyer')}," if PURCHASES in relationships(shop) else "is"
    notes = [f"Item {item.name} {standing} in run {shop.run.run_id}."]
    if item.blocked:
        notes.append(f"No list holds it. The reason: {item.blocked}.")
    return Answer({"neighbors": shop.titled(neighbors), "details": item.details, "group": group}, notes)


def find_item(shop: Snapshot, item_id: str) -> Item | None:
    """The product that an id stands for, or None if the settings say that it is no product."""
    alias = shop.first("select product_id from item_aliases where item_id = $item", item=item_id.strip())
    key = alias["product_id"] if alias else item_id.strip()
    if key is None:
        return None
    vertex = shop.vertex(ITEM_KIND, key)
    if vertex is None:
        raise CobuyError(_unknown(shop, item_id.strip()))
    row = shop.select("select * from items where item_id = $item", item=key)
    block = shop.first("select reason from blocked_items where item_id = $item", item=key)
    details, repeatable = row.drop_columns(["repeatable", "vector"]), bool(row["repeatable"][0].as_py())
    return Item(key, vertex["id"], vertex["degree"], details, repeatable, block["reason"] if block else None)


def _unknown(shop: Snapshot, text: str) -> str:
    near = shop.rows(
        """select item_id, title from items where lower(item_id) = $text or strpos(lower(title), $text) > 0
        order by lower(item_id) != $text, item_id limit 5""",
        text=text.lower(),
    )
    lines = [f"Run {shop.run.run_id} does not know the item {text}.{' These come close:' if near else ''}"]
    lines += [f"  {row['item_id']}  {row['title'] or ''}" for row in near]
    return "\n".join(map(printable, lines))
