"""Why a user's list holds an item, or why it does not."""

from collections import Counter
from typing import Any

import pyarrow as pa

from cobuy.query.answer import Answer, counted
from cobuy.query.items import Item, find_item
from cobuy.query.reorders import reorders_of
from cobuy.query.snapshot import Out, Snapshot
from cobuy.query.users import ACTIONS, history_of, list_of
from cobuy.tables import COMPLEMENTS, EXCLUDED, FALLBACK, REJECTIONS, RELATED, USER_KIND

_VERDICT = pa.schema({"listed": pa.bool_(), "reason": pa.string(), "rank": pa.int32(), "score": pa.float64()})
_SHARES = pa.schema({"signal": pa.string(), "percent": pa.int32()})
_EVIDENCE = pa.schema(
    {
        "item_id": pa.string(),
        "action": pa.string(),
        "strongest": pa.bool_(),
        "relation": pa.string(),
        "score": pa.float64(),
        "cooccurrences": pa.int64(),
    }
)
_REJECTED = [ACTIONS[name] for name in REJECTIONS]
_MOST_EVIDENCE = 10
_BLOCKED = {"draft": "a draft", "total row": "the catalog's total row"}


def show_why(out: Out, user_id: str, item_id: str) -> Answer:
    shop = Snapshot(out)
    user = shop.user_of(user_id)
    item, vertex = find_item(shop, item_id), shop.vertex(USER_KIND, user)
    history = history_of(shop, vertex["id"] if vertex else None).to_pylist()
    row = item and shop.first(
        "select * from recommendations where user_id = $user and item_id = $item", user=user, item=item.key
    )
    name = item.name if item else item_id
    if row:
        reason, cause = _for(shop, row)
        note = f"{name} is number {row['rank']} in the list of user {user}: {cause}."
    else:
        if item is None:
            reason, cause = "not a product", "graph.exclude_items matches it"
        elif vertex is None:
            reason, cause = (
                "unknown user",
                f"run {shop.run.run_id} does not know them, so they get the popular items",
            )
        else:
            reason, cause = _against(shop, user, item, history)
        note, row = f"{name} is not in the list of user {user}: {cause}.", {}
    shares = sorted((row.get("shares") or {}).items(), key=lambda share: -share[1])
    evidence = _evidence(shop, item, history, row.get("because_item_id")) if item else []
    parts = {
        "verdict": pa.Table.from_pylist([row | {"listed": bool(row), "reason": reason}], _VERDICT),
        "signals": pa.Table.from_pylist(
            [{"signal": kind, "percent": part} for kind, part in shares], _SHARES
        ),
        "history_behind_it": shop.titled(pa.Table.from_pylist(evidence, _EVIDENCE)),
    }
    reorders = (each for each in reorders_of(shop, user).to_pylist() if item and each["item_id"] == item.key)
    return Answer(
        parts,
        [note, *(f"It is number {each['rank']} of their reorders: {each['habit']}." for each in reorders)],
    )


def _for(shop: Snapshot, row: dict[str, Any]) -> tuple[str, str]:
    if row["source"] == FALLBACK:
        if shop.setting("model.name") == FALLBACK:
            return FALLBACK, "it is popular, and the model ranks by nothing else"
        return FALLBACK, "the model had too few items for this user, and popular ones fill the list"
    cause = f"the {row['source']} model scores it {row['score']:.4g}"
    if row["because_item_id"] == row["item_id"]:
        cause += ", and it is in their own history"
    elif because := row["because_item_id"]:
        title = shop.titles([because]).get(because)
        cause += f". Of their history, {because}{f' ({title})' if title else ''} adds most"
    return row["source"], cause


def _against(shop: Snapshot, user: str, item: Item, history: list[dict[str, Any]]) -> tuple[str, str]:
    if item.blocked:
        return item.blocked, f"it is {_BLOCKED.get(item.blocked, item.blocked)}, so no list holds it"
    done, exclude = (
        {row["action"] for row in history if row["item_id"] == item.key},
        shop.setting("recommend.exclude"),
    )
    action = next((ACTIONS[name] for name in EXCLUDED[exclude] if ACTIONS[name] in done), None)
    if action and not ("bought" in done and item.repeatable):
        did = "rated it low" if action == "rated low" else f"{action} it"
        return action, f"they {did}, and recommend.exclude is {exclude}"
    listed = list_of(shop, user).to_pylist()
    if full := _full_cap(shop, item, [row["item_id"] for row in listed]):
        return "capped", f"the list already holds {full}, which is all that rules.max_per allows"
    cause = f"{counted(len(listed), 'other item')} outrank it"
    if listed and listed[-1]["source"] != FALLBACK:
        cause += f", the last with a score of {listed[-1]['score']:.4g}"
    return "outranked", cause


def _values(features: dict[str, list[str]] | None, column: str) -> list[str]:
    return [
        value
        for name, values in (features or {}).items()
        if name.lower() == column.lower()
        for value in values
    ]


def _features(item: Item) -> dict[str, list[str]]:
    return dict(item.details["features"][0].as_py() or [])


def _full_cap(shop: Snapshot, item: Item, listed: list[str]) -> str | None:
    caps = shop.setting("rules.max_per")
    others = shop.rows("select features from items where item_id in ($ids)", ids=listed) if caps else []
    for column, cap in caps.items():
        held = Counter(value for other in others for value in _values(other["features"], column))
        for value in _values(_features(item), column):
            if held[value] >= cap:
                return f"{counted(cap, 'item')} with {column}={value}"
    return None


def _evidence(
    shop: Snapshot, item: Item, history: list[dict[str, Any]], strongest: str | None
) -> list[dict[str, Any]]:
    """The user's items that are among the item's published neighbors, each with its closest relation."""
    actions: dict[str, list[str]] = {}
    for row in history:
        actions.setdefault(row["item_id"], []).append(row["action"])
    links = shop.rows(
        """select similar_item_id as item_id, relation, score, cooccurrences from similar_items
        where item_id = $item and relation not in ($derived) order by rank, relation""",
        item=item.key,
        derived=[RELATED, COMPLEMENTS],
    )
    found: dict[str, dict[str, Any]] = {strongest: {}} if strongest else {}
    for link in links:
        done = actions.get(link["item_id"])
        if done and not set(done) & set(_REJECTED) and not found.get(link["item_id"]):
            found[link["item_id"]] = link
    rows = [
        link | {"item_id": key, "action": ", ".join(actions.get(key, [])), "strongest": key == strongest}
        for key, link in found.items()
    ]
    return rows[:_MOST_EVIDENCE]
