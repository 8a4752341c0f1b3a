"""A part of the graph as GraphML, for Gephi or Neo4j."""

import io
from typing import Any, Literal

import networkx as nx
import pyarrow.compute as pc

from cobuy.errors import CobuyError
from cobuy.query import network
from cobuy.query.network import Network
from cobuy.query.render import printable, records
from cobuy.query.saving import save
from cobuy.query.snapshot import Out, Snapshot, location_of
from cobuy.tables import SIMILAR

# The file is built in memory, at about 1 kB for each edge.
MAX_NODES, MAX_EDGES = 50_000, 1_000_000
_MAX_LINKS = 50_000_000


def export(
    out: Out,
    part: Literal["items", "users", "purchases"],
    file: Out,
    limit: int = 1000,
    group: int | None = None,
    top_k: int = 10,
    min_weight: int = 1,
) -> Network:
    """Write the `limit` busiest items or users, of one group or of all, with the edges among them."""
    if limit > MAX_NODES or (part != "purchases" and limit * min(top_k, limit) > MAX_EDGES):
        raise CobuyError(
            f"An export takes up to {MAX_NODES:,} items or users and {MAX_EDGES:,} edges. "
            "Lower --limit or --top-k."
        )
    shop = Snapshot(out)
    side: network.Side = "users" if part == "users" else "items"
    ids = network.busiest(shop, side, limit, group)
    if not ids:
        where = "" if group is None else f" in group {group}. Groups come from `cobuy analyze`"
        raise CobuyError(f"Run {shop.run.run_id} has no {side} with edges{where}.")
    if part == "purchases":
        found, label = _purchases(shop, ids, limit, min_weight), network.relationships(shop)[-1]
    else:
        if (links := pc.sum(network.nodes(shop, side, ids)["degree"]).as_py()) > _MAX_LINKS:
            raise CobuyError(
                f"Those {side} have {links:,} purchases, and an export reads {_MAX_LINKS:,}. Lower --limit."
            )
        found, label = network.neighbors(shop, side, ids, top_k, min_weight), SIMILAR
    text = io.BytesIO()
    nx.write_graphml_xml(_graph(found, label, is_directed=part == "purchases"), text, named_key_ids=True)
    save(location_of(file), text.getvalue())
    return found


def _purchases(shop: Snapshot, items: list[int], limit: int, least: int) -> Network:
    """With the users who have the most of those items."""
    users = shop.select(
        """select src, count(*) as links from edges
        where dst in ($items) and relationship in ($kinds) and weight >= $least
        group by src order by links desc, src limit $limit""",
        items=items,
        kinds=network.relationships(shop),
        least=least,
        limit=limit,
    )
    if (edges := pc.sum(users["links"], min_count=0).as_py()) > MAX_EDGES:
        raise CobuyError(f"That part has {edges:,} edges, and an export takes {MAX_EDGES:,}. Lower --limit.")
    found = network.bipartite(shop, users["src"].to_pylist(), items)
    return Network(found.nodes, found.edges.filter(pc.field("weight") >= least))


def _graph(found: Network, relationship: str, is_directed: bool) -> nx.Graph:
    graph = nx.DiGraph() if is_directed else nx.Graph()
    # Gephi shows `label`. Neo4j takes a node's type from `labels`, and an edge's from `label`.
    for node in records(found.nodes):
        names = {"label": node["title"] or node["key"], "labels": f":{node['kind'].capitalize()}"}
        graph.add_node(node.pop("id"), **_attributes(node | names))
    for edge in records(found.edges):
        graph.add_edge(edge.pop("src"), edge.pop("dst"), label=relationship, **_attributes(edge))
    return graph


def _attributes(row: dict[str, Any]) -> dict[str, Any]:
    """XML cannot hold control characters, nor GraphML nulls."""
    return {
        name: printable(value) if isinstance(value, str) else value
        for name, value in row.items()
        if value is not None
    }
