"""A graph as a folder of Parquet files, which the later stages of its run read."""

import pyarrow as pa
import pyarrow.compute as pc
from graphframes import GraphFrame

from cobuy import tables
from cobuy.engine.blocks import Engine
from cobuy.graph.edges import BETWEEN
from cobuy.graph.graph import Graph, GraphMetadata
from cobuy.spark.steps import labeled
from cobuy.store.location import Location
from cobuy.store.matrices import load_matrices, save_matrices
from cobuy.store.staging import read_staged, stage_frame, write_part

_BETWEEN = pa.field(BETWEEN, pa.list_(pa.int64()))
_METADATA, _ITEM_STATS = "shape.json", "facts.parquet"


def save_graph(graph: Graph, folder: Location) -> None:
    write_part(graph.catalog, folder / "items")
    stage_frame(graph.frame.vertices, folder / "vertices")
    stage_frame(graph.frame.edges, folder / "edges")
    with labeled(graph.engine.spark, "baskets"):
        save_matrices({"baskets": graph.baskets} if graph.baskets else {}, folder / "baskets")
    (folder / _ITEM_STATS).write_parquet(graph.item_stats)
    (folder / _METADATA).write_json(graph.metadata.model_dump())


def load_graph(engine: Engine, folder: Location) -> Graph:
    return Graph(
        engine,
        GraphFrame(
            read_staged(engine.spark, folder / "vertices"),
            read_staged(engine.spark, folder / "edges", _BETWEEN),
        ),
        GraphMetadata.model_validate((folder / _METADATA).read_json()),
        load_catalog(folder),
        (folder / _ITEM_STATS).read_parquet(),
        lambda _: load_matrices(engine, folder / "baskets").get("baskets"),
    )


def load_catalog(folder: Location) -> pa.Table:
    """The graph's catalog, by item number."""
    parts = (file.read_parquet() for file in (folder / "items").parquet_files())
    return tables.conformed(pa.concat_tables(parts), tables.CATALOG)


def replace_catalog(folder: Location, catalog: pa.Table) -> None:
    """Give the graph's items their rows of a newer catalog, and say of each whether that lists it."""
    known, stats = load_catalog(folder)[tables.ITEM], (folder / _ITEM_STATS).read_parquet()
    rows = catalog.take(pc.index_in(known, catalog[tables.ITEM].combine_chunks()))
    write_part(rows.select(tables.CATALOG.names).set_column(0, tables.ITEM, known), folder / "items")
    columns = dict(zip(stats.column_names, stats.columns, strict=True))
    (folder / _ITEM_STATS).write_parquet(pa.table(columns | {"listed": rows["listed"].fill_null(False)}))
