"""A built graph becomes a `Graph`: by way of a folder of Parquet files, or directly."""

from contextlib import suppress
from threading import Thread

import pyarrow as pa
from graphframes import GraphFrame
from pyspark.sql import DataFrame, SparkSession

from cobuy import tables
from cobuy.engine.blocks import Blocks, Engine, together
from cobuy.graph.build import HELD_OUT, Built, Shape
from cobuy.graph.graph import Graph
from cobuy.spark import arrow
from cobuy.store.frames import read_files
from cobuy.store.location import Location
from cobuy.store.matrices import load_matrices, save_matrices, write_part, write_tables


def save_graph(built: Built, folder: Location) -> None:
    write_part(built.items, folder / "items")
    writes = []
    for name, (of_catalog, of_users) in {"vertices": built.vertices, "edges": built.edges}.items():
        write_part(of_catalog, folder / name)
        writes.append(write_tables(of_users, folder / name))
    if built.shape.counts.get("held_out_users"):
        writes.append(write_tables(built.held_out, folder / "held_out"))
    together(*writes).collect()
    save_matrices({"baskets": built.baskets} if built.baskets.entries else {}, folder / "baskets")
    (folder / "facts.parquet").write_parquet(built.facts)
    (folder / "shape.json").write_json(built.shape.model_dump())


def has_graph(folder: Location) -> bool:
    return (folder / "shape.json").exists()


def load_graph(engine: Engine, folder: Location, with_ages: bool) -> Graph:
    """Without the edges' ages, which only `hybrid` reads, packing takes a third less time."""
    vertices, edges = (
        read_files(engine.spark, (folder / name).parquet_files(), tables.SCHEMAS[name])
        for name in ("vertices", "edges")
    )
    shape = Shape.model_validate((folder / "shape.json").read_json())
    facts, baskets = (
        (folder / "facts.parquet").read_parquet(),
        load_matrices(engine, folder / "baskets").get("baskets"),
    )
    return Graph.pack(
        engine, GraphFrame(vertices, edges), shape, load_catalog(folder), facts, baskets, with_ages
    )


def load_catalog(folder: Location) -> pa.Table:
    """The graph's rows of `items`, by number."""
    return pa.concat_tables(file.read_parquet() for file in (folder / "items").parquet_files()).cast(
        tables.ITEMS
    )


def load_held_out(engine: Engine, folder: Location) -> DataFrame:
    return read_files(engine.spark, (folder / "held_out").parquet_files(), HELD_OUT)


def open_graph(built: Built) -> Graph:
    """Without storing anything."""
    engine = built.held_out.axis.engine

    def frame(parts: tuple[pa.Table, Blocks[pa.Table]], schema: pa.Schema) -> DataFrame:
        rows = engine.spark.sparkContext.parallelize([parts[0]], 1).union(parts[1].rdd())
        return arrow.from_tables(engine.spark, rows, schema)

    graph_frame = GraphFrame(frame(built.vertices, tables.VERTICES), frame(built.edges, tables.EDGES))
    return Graph.pack(
        engine,
        graph_frame,
        built.shape,
        built.items,
        built.facts,
        built.baskets if built.baskets.entries else None,
    )


def warm_up(spark: SparkSession) -> None:
    """Have the JVM load its SQL engine in the background, while stages that need none of it are running."""

    def query() -> None:
        with suppress(Exception):  # a real fault will show where it matters
            ids = spark.range(0, 1, numPartitions=1)
            edges = GraphFrame(ids, ids.selectExpr("id as src", "id as dst")).edges
            arrow.collect(edges.where("src >= 0"), pa.schema({"dst": pa.int64()}))

    Thread(target=query, daemon=True).start()
