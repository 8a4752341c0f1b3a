"""Drawings of the item network and of the bipartite graph."""

import math
from collections import defaultdict
from typing import Any

import networkx as nx
import pyarrow.compute as pc

from cobuy.query import network
from cobuy.query.answer import counted
from cobuy.query.network import Network
from cobuy.query.render import printable
from cobuy.query.snapshot import Snapshot
from cobuy.report import charts
from cobuy.report.charts import Figure
from cobuy.report.samples import SHUFFLED
from cobuy.tables import ITEM_KIND

_ITEMS, _NEIGHBORS = 400, 4
_BIPARTITE_ITEMS, _BIPARTITE_USERS = 120, 160
# Past this many purchases of the drawn items, their neighbors come from a sample of the buyers.
_PURCHASES = 2_000_000


def item_network(shop: Snapshot) -> Figure | None:
    items = network.busiest(shop, "items", _ITEMS)
    purchases = pc.sum(network.nodes(shop, "items", items)["degree"], min_count=0).as_py()
    return _draw(network.neighbors(shop, "items", items, _NEIGHBORS, stride=purchases // _PURCHASES + 1))


def bipartite(shop: Snapshot, customer_ids: bool) -> Figure | None:
    items = network.busiest(shop, "items", _BIPARTITE_ITEMS)
    # Customers with a few of those items show the structure. Those with many would hide it.
    users = shop.select(
        f"""select id from (
            select src as id, count(*) as links from edges
            where dst in ($items) and relationship in ($kinds) group by src
        ) order by greatest(3 - links, links - 6, 0), {SHUFFLED}, id limit $count""",
        items=items,
        kinds=network.relationships(shop),
        count=_BIPARTITE_USERS,
    )
    return _draw(network.bipartite(shop, users["id"].to_pylist(), items), customer_ids)


def _draw(found: Network, customer_ids: bool = False) -> Figure | None:
    """One trace of edges, and one of nodes for each color. Vertices without edges are left out."""
    graph = nx.Graph(zip(found.edges["src"].to_pylist(), found.edges["dst"].to_pylist(), strict=True))
    if not graph:
        return None
    layout = nx.spring_layout(graph, method="energy", iterations=50, seed=0)
    places = {vertex: [round(float(value), 4) for value in place] for vertex, place in layout.items()}
    lines = {
        axis: [at for a, b in graph.edges for at in (places[a][i], places[b][i], None)]
        for i, axis in enumerate("xy")
    }
    edges = {
        "mode": "lines",
        "line": {"color": "#d3d9e6", "width": 0.7},
        "hoverinfo": "skip",
        "showlegend": False,
    }

    nodes = [node | {"place": places[node["id"]]} for node in found.nodes.to_pylist() if node["id"] in places]
    items, users = (
        [node for node in nodes if (node["kind"] == ITEM_KIND) == wanted] for wanted in (True, False)
    )
    by_color = defaultdict(list)
    for item in sorted(items, key=lambda item: item["group_id"] or math.inf):
        by_color[charts.group_color(item["group_id"])].append(item)
    most = max(1, *(item["degree"] for item in items))
    traces = [edges | lines] + ([_user_trace(users, customer_ids)] if users else [])
    traces += [_item_trace(members, color, most) for color, members in by_color.items()]
    hidden = {"visible": False, "fixedrange": False}
    legend = {"orientation": "v", "x": 1, "y": 0.5, "yanchor": "middle", "itemsizing": "constant"}
    return charts.figure(traces, height=560, xaxis=hidden, yaxis=hidden, legend=legend, dragmode="pan")


def _item_trace(items: list[dict[str, Any]], color: str, most: int) -> dict[str, Any]:
    names = [item["title"] or item["key"] for item in items]
    details = [
        f"{item['key']} · {counted(item['degree'], 'buyer')}"
        + (f" · group {item['group_id']}" if item["group_id"] else "")
        for item in items
    ]
    first, name = items[0], "items"
    if color != charts.FAINT:
        name = f"{first['group_id']}  {charts.text(_short(first['group_label'].partition(': ')[0]))}"
    elif first["group_id"] is not None:
        name = "other items"
    marker = {
        "color": color if first["group_id"] is not None else charts.ACCENT,
        "size": [round(4 + 11 * math.sqrt(item["degree"] / most), 1) for item in items],
        "line": {"color": "white", "width": 1},
        "opacity": 1,
    }
    searched = [f"{item['key']} {name}" for item, name in zip(items, names, strict=True)]
    return _trace(items, names, details, searched) | {"name": name, "marker": marker}


def _user_trace(users: list[dict[str, Any]], customer_ids: bool) -> dict[str, Any]:
    # Vertices are numbered in the order of their ids, which an anonymous page should not keep.
    users = sorted(users, key=lambda user: user["place"])
    names = [f"Customer {user['key']}" if customer_ids else "A customer" for user in users]
    details = [
        counted(user["degree"], "item") + (f" · segment {user['group_id']}" if user["group_id"] else "")
        for user in users
    ]
    marker = {"color": "#5c677d", "symbol": "square", "size": 5}
    return _trace(users, names, details, names if customer_ids else [""] * len(users)) | {
        "name": "customers",
        "marker": marker,
    }


def _trace(
    nodes: list[dict[str, Any]], names: list[str], details: list[str], searched: list[str]
) -> dict[str, Any]:
    return {
        "mode": "markers",
        "x": [node["place"][0] for node in nodes],
        "y": [node["place"][1] for node in nodes],
        "text": [charts.text(_short(name, 80)) for name in names],
        "hovertext": list(map(charts.text, details)),
        "customdata": [printable(each).lower() for each in searched],
        "hovertemplate": "<b>%{text}</b><br>%{hovertext}<extra></extra>",
        "unselected": {"marker": {"opacity": 0.15}},
    }


def _short(text: str, length: int = 34) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
