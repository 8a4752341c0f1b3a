"""Drawings of the item network and of the bipartite graph."""

import math
from dataclasses import dataclass, replace
from typing import Any

import networkx as nx
import numpy as np
import pyarrow as pa

from cobuy.query import network
from cobuy.query.answer import counted
from cobuy.query.network import Network
from cobuy.query.snapshot import Snapshot
from cobuy.report import charts
from cobuy.report.charts import Figure
from cobuy.report.groups import Groups
from cobuy.report.samples import SHUFFLED
from cobuy.report.text import for_plotly
from cobuy.tables import ITEM_KIND

_ITEMS, _NEIGHBORS = 400, 4
_BIPARTITE_ITEMS, _BIPARTITE_USERS, _LINKS_PER_USER = 120, 160, 6
_LEAST_PER_GROUP = 3
# Past this many purchases of the drawn items, their neighbors come from a sample of the buyers.
_PURCHASES = 2_000_000

Node = dict[str, Any]


@dataclass(frozen=True)
class Drawing:
    figure: Figure
    items: int
    customers: int
    legend: list[dict[str, Any]]  # the large groups that it holds


def item_network(shop: Snapshot, items: pa.Table, groups: Groups) -> Drawing | None:
    drawn = _representatives(items, groups, _ITEMS)
    stride = sum(item["demand"] for item in drawn.values()) // _PURCHASES + 1
    return _draw(network.neighbors(shop, "items", list(drawn), _NEIGHBORS, stride=stride), drawn, groups)


def bipartite(shop: Snapshot, items: pa.Table, groups: Groups, customer_ids: bool) -> Drawing | None:
    drawn = _representatives(items, groups, _BIPARTITE_ITEMS)
    # The items take turns to bring a customer. One with a few of them shows the structure; many would hide it.
    users = shop.select(
        f"""with links as (
            select src as id, dst, count(*) over (partition by src) as links from edges
            where dst in ($items) and relationship in ($kinds)
        ), turns as (
            select id, row_number() over (
                partition by dst order by greatest(3 - links, links - {_LINKS_PER_USER}, 0), {SHUFFLED}, id
            ) as turn from links
        ) select id from turns group by id order by min(turn), {SHUFFLED}, id limit $count""",
        items=list(drawn),
        kinds=network.relationships(shop),
        count=_BIPARTITE_USERS,
    )
    found = network.bipartite(shop, users["id"].to_pylist(), list(drawn))
    return _draw(replace(found, edges=_rarest_links(found.edges, drawn)), drawn, groups, customer_ids)


def _rarest_links(edges: pa.Table, drawn: dict[int, Node]) -> pa.Table:
    """Only a wholesaler may have bought a small group's items, and all their links would hide the drawing."""
    demand = [drawn[item]["demand"] for item in edges["dst"].to_pylist()]
    edges = edges.take(np.lexsort((demand, edges["src"])))
    users = edges["src"].to_numpy()
    return edges.filter(np.arange(len(users)) - np.searchsorted(users, users) < _LINKS_PER_USER)


def _representatives(items: pa.Table, groups: Groups, count: int) -> dict[int, Node]:
    """The most wanted items of each large group, and of the rest, by vertex.

    The best sellers alone would come from a few groups. Here each has a few, and then more by its size's root.
    """
    items = items.filter(items["demand"].to_numpy() > 0)
    pools = items["group_id"].fill_null(0).to_numpy()
    pools = np.where(pools <= len(groups.large), pools, 0)
    turns = np.empty(len(items))
    for pool in np.unique(pools):
        members = np.flatnonzero(pools == pool)
        places = np.arange(1, len(members) + 1) - _LEAST_PER_GROUP
        turns[members] = np.where(places > 0, places / math.sqrt(len(members)), places)
    return {item["id"]: item for item in items.take(np.argsort(turns, kind="stable")[:count]).to_pylist()}


def _draw(
    found: Network, drawn: dict[int, Node], groups: Groups, customer_ids: bool = False
) -> Drawing | None:
    """A trace of edges, one of items and one of customers. Vertices without edges are left out."""
    graph = nx.Graph(zip(found.edges["src"].to_pylist(), found.edges["dst"].to_pylist(), strict=True))
    if not graph:
        return None
    layout = nx.spring_layout(graph, method="energy", iterations=50, seed=0)
    places = {vertex: [round(float(value), 4) for value in place] for vertex, place in layout.items()}
    lines = {
        axis: [at for a, b in graph.edges for at in (places[a][i], places[b][i], None)]
        for i, axis in enumerate("xy")
    }
    edges = {"mode": "lines", "line": {"color": "#d3d9e6", "width": 0.7}, "hoverinfo": "skip", **lines}

    nodes = [node | {"place": places[node["id"]]} for node in found.nodes.to_pylist() if node["id"] in places]
    items = [node | drawn[node["id"]] for node in nodes if node["kind"] == ITEM_KIND]
    users = [node for node in nodes if node["kind"] != ITEM_KIND]
    traces = [edges, _item_trace(items, groups), _user_trace(users, customer_ids)]
    hidden = {"visible": False, "fixedrange": False}
    margin = dict.fromkeys("lrtb", 0)
    figure = charts.figure(traces, xaxis=hidden, yaxis=hidden, margin=margin, showlegend=False)
    present = {item["group_id"] for item in items}
    return Drawing(figure, len(items), len(users), [g for g in groups.large if g["group_id"] in present])


def _item_trace(items: list[Node], groups: Groups) -> dict[str, Any]:
    colors = {group["group_id"]: charts.group_color(group["group_id"]) for group in groups.large}
    most = max(item["demand"] for item in items)
    marker = {
        "color": [colors.get(item["group_id"], charts.FAINT if colors else charts.ACCENT) for item in items],
        "size": [round(5 + 10 * math.sqrt(item["demand"] / most), 1) for item in items],
        "line": {"color": "white", "width": 1},
        "opacity": 1,
    }
    names = [item["title"] or item["key"] for item in items]
    return _trace(items, names, list(map(_item_details, items))) | {
        "marker": marker,
        "customdata": [{"id": item["key"], "group": item["group_id"]} for item in items],
    }


def _item_details(item: Node) -> str:
    people = {"buyer": item["buyers"], "viewer": item["viewers"], "cart": item["carts"]}
    counts = [counted(count, noun) for noun, count in people.items() if count]
    group = [f"group {item['group_id']}"] if item["group_id"] else []
    return " · ".join([for_plotly(item["key"]), *counts, *group])


def _user_trace(users: list[Node], customer_ids: bool) -> dict[str, Any]:
    # Vertices are numbered in the order of their ids, which an anonymous page should not keep.
    users = sorted(users, key=lambda user: user["place"])
    names = [f"Customer {user['key']}" if customer_ids else "A customer" for user in users]
    details = [
        counted(user["degree"], "item") + (f" · segment {user['group_id']}" if user["group_id"] else "")
        for user in users
    ]
    return _trace(users, names, details) | {"marker": {"color": "#5c677d", "symbol": "square", "size": 5}}


def _trace(nodes: list[Node], names: list[str], details: list[str]) -> dict[str, Any]:
    return {
        "mode": "markers",
        "x": [node["place"][0] for node in nodes],
        "y": [node["place"][1] for node in nodes],
        "text": list(map(for_plotly, names)),
        "hovertext": details,
        "hovertemplate": "<b>%{text}</b><br>%{hovertext}<extra></extra>",
        "unselected": {"marker": {"opacity": 0.15}},
    }
