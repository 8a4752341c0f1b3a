"""One-mode projections: items joined by shared buyers, and users by shared items."""

import os
from typing import Literal

import numpy as np
import pyarrow as pa
from graphframes import GraphFrame
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from cobuy.analyze.served import graph_of
from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.matrix import Matrix
from cobuy.engine.panel import Measure
from cobuy.errors import CobuyError
from cobuy.graph.edges import is_among
from cobuy.graph.graph import Graph
from cobuy.models.neighbors import item_neighbors
from cobuy.spark import arrow
from cobuy.spark.internals import in_session
from cobuy.spark.interpreter import require_cobuy
from cobuy.spark.session import borrowed
from cobuy.store import runs
from cobuy.store.location import Location

_LINKS = pa.schema({"src": pa.int64(), "dst": pa.int64(), "weight": pa.int64()})
_MOTIFS = {"items": "(via)-[]->(a); (via)-[]->(b)", "users": "(a)-[]->(via); (b)-[]->(via)"}


def projection(
    spark: SparkSession,
    out: str | os.PathLike[str],
    side: Literal["items", "users"] = "items",
    *,
    weighted: bool = True,
    min_weight: int = 1,
    top_k: int | None = None,
    max_pairs: int = 500_000_000,
) -> GraphFrame:
    """The served run's items or users, with edges whose `weight` counts the buyers or items they share.

    Without `top_k` every pair has an edge in each direction, and a join of more than `max_pairs` rows is
    refused. With it, each vertex has edges to the k that it shares most with.
    """
    if side not in _MOTIFS:
        raise CobuyError(f"A projection's side is items or users, not {side!r}.")
    if top_k is not None and top_k < 1:
        raise CobuyError(f"top_k must be at least 1, or None for the full projection, but is {top_k}.")
    run = runs.served(Location.of(out))
    with borrowed(spark, [out]) as lent:
        require_cobuy(lent)
        graph = graph_of(lent, Location.of(out), Settings.model_validate(run.settings))
        bought = graph.matrix(graph.strongest)
        # The projection is onto this matrix's columns.
        matrix, first = (bought, 0) if side == "items" else (bought.T, graph.metadata.first_user)
        if top_k:
            edges = _heaviest(matrix, top_k, first)
        else:
            _refuse_enormous(matrix, side, max_pairs)
            edges = _every_pair(graph, side)
        edges = edges.where(F.col("weight") >= min_weight)
        vertices = graph.frame.vertices.where(F.col("id").between(first, first + matrix.columns.size - 1))
        edges = edges if weighted else edges.drop("weight")
        return GraphFrame(in_session(spark, vertices), in_session(spark, edges))


def _heaviest(matrix: Matrix, k: int, first: int) -> DataFrame:
    def links(block: csr_array, span: range) -> pa.Table:
        ends = (csr.row_numbers(block) + span.start, block.indices)
        return pa.table([*(end.astype(np.int64) + first for end in ends), block.data], _LINKS.names)

    best = item_neighbors(matrix, Measure("count"), k)
    tables = best.blocks.map(links, best.rows.ranges())
    return arrow.from_tables(best.rows.engine.spark, tables.rdd(), _LINKS)


def _refuse_enormous(matrix: Matrix, side: str, max_pairs: int) -> None:
    degrees = matrix.blocks.map(lambda block: csr.lengths(block).astype(np.int64))
    pairs = degrees.map(lambda degree: int(degree @ (degree - 1))).reduce(int.__add__)
    if pairs > max_pairs:
        edges = min(pairs, matrix.columns.size * (matrix.columns.size - 1))
        raise CobuyError(
            f"The full projection of the {side} would join {pairs:,} pairs into as many as {edges:,} edges, "
            f"and the limit is {max_pairs:,} pairs. Ask for top_k, or raise max_pairs."
        )


def _every_pair(graph: Graph, side: str) -> DataFrame:
    pairs = GraphFrame(graph.frame.vertices.select("id"), _liked_pairs(graph)).find(_MOTIFS[side])
    ends = pairs.select(F.col("a.id").alias("src"), F.col("b.id").alias("dst"))
    return ends.where(F.col("src") != F.col("dst")).groupBy("src", "dst").agg(F.count("*").alias("weight"))


def _liked_pairs(graph: Graph) -> DataFrame:
    """The pairs of `graph.matrix`, each once."""
    edges = graph.user_edges.where(F.col("liked") & is_among(F.col("kind"), graph.strongest))
    return edges.select("src", "dst").distinct()
