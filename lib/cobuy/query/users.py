"""One customer: their list, history, segment and favorite features."""

import math

import pyarrow as pa

from cobuy.query.answer import Answer, counted
from cobuy.query.reorders import reorders_of
from cobuy.query.snapshot import Out, Snapshot
from cobuy.tables import (
    CARTS,
    DISLIKES,
    HAS_FEATURE,
    INTERESTS,
    ITEM_KIND,
    PURCHASES,
    RETURNS,
    TITLE_KIND,
    TOUCHES,
    USER_KIND,
    VIEWS,
)

ACTIONS = {
    PURCHASES: "bought",
    CARTS: "carted",
    VIEWS: "viewed",
    RETURNS: "returned",
    DISLIKES: "rated low",
    TOUCHES: "touched",
}
_FAVORITES = 8
# A crawler's whole history would make a slow query, and its latest items say as much.
_FAVORITES_FROM = 1000


def show_user(out: Out, user_id: str, limit: int = 20) -> Answer:
    """`limit` cuts the history and the similar users. An unknown user gets the popular items."""
    shop = Snapshot(out)
    user = shop.user_of(user_id)
    vertex = shop.vertex(USER_KIND, user)
    history = history_of(shop, vertex["id"] if vertex else None)
    segment = shop.select(
        "select group_id, size, label from customer_segments where user_id = $user", user=user
    )
    similar = shop.select(
        """select rank, similar_user_id, score, cooccurrences from similar_users
        where user_id = $user and rank <= $most order by rank""",
        user=user,
        most=limit,
    )
    if vertex:
        items = counted(len(history["item_id"].unique()), "item")
        note = f"User {user} has {items} in their history, in run {shop.run.run_id}."
    else:
        note = f"Run {shop.run.run_id} does not know the user {user}. Unknown users get the popular items."
    parts = {
        "recommendations": shop.titled(list_of(shop, user) if vertex else _popular(shop)),
        "history": shop.titled(history.slice(0, limit).drop_columns("vertex")),
        "reorders": shop.titled(reorders_of(shop, user)),
        "segment": segment,
        "favorite_features": _favorites(shop, history),
        "similar_users": similar,
    }
    return Answer(parts, [note])


def list_of(shop: Snapshot, user: str) -> pa.Table:
    return shop.select(
        """select rank, item_id, score, source, because_item_id from recommendations
        where user_id = $user order by rank""",
        user=user,
    )


def history_of(shop: Snapshot, vertex: int | None) -> pa.Table:
    """One row for each item and thing done with it, the latest first."""
    edges = shop.select(
        """select v.id as vertex, v.key as item_id, e.relationship as action, e.weight as times,
            e.rating, e.last_at
        from edges e join vertices v on v.id = e.dst
        where e.src = $user and v.kind = $item
        order by e.last_at desc nulls last, v.id, e.relationship""",
        user=vertex,
        item=ITEM_KIND,
    )
    actions = pa.array([ACTIONS[name] for name in edges["action"].to_pylist()], pa.string())
    return edges.set_column(2, "action", actions)


def _popular(shop: Snapshot) -> pa.Table:
    return shop.select(
        """select rank, item_id, score, 'popular' as source, cast(null as varchar) as because_item_id
        from popular_items where rank <= $k order by rank""",
        k=shop.setting("recommend.k"),
    )


def _favorites(shop: Snapshot, history: pa.Table) -> pa.Table:
    """The features of the user's items, with rare ones counting for more. A word needs two items."""
    interests = {ACTIONS[name] for name in INTERESTS}
    rows = history.select(["vertex", "action"]).slice(0, _FAVORITES_FROM).to_pylist()
    features = shop.select(
        """select v.kind as feature, v.key as value, count(*) as items, v.degree as items_in_shop
        from edges e join vertices v on v.id = e.dst
        where e.src in ($liked) and e.relationship = $has and v.kind != $user
        group by v.kind, v.key, v.degree having v.kind != $title or count(*) > 1
        order by v.kind, v.key""",
        liked={row["vertex"] for row in rows if row["action"] in interests},
        has=HAS_FEATURE,
        title=TITLE_KIND,
        user=USER_KIND,
    )
    catalog = shop.run.counts["items"]
    scores = [row["items"] * math.log1p(catalog / row["items_in_shop"]) for row in features.to_pylist()]
    best = sorted(range(len(scores)), key=lambda place: -scores[place])[:_FAVORITES]
    return features.take(pa.array(best, pa.int64()))
