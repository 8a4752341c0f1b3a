"""The graph that the served run was made from."""

from pyspark.sql import SparkSession

from cobuy.config import Settings
from cobuy.engine.blocks import Engine
from cobuy.errors import CobuyError
from cobuy.graph.graph import Graph
from cobuy.graph.storage import has_graph, load_graph
from cobuy.store.work import Work


def graph_of(spark: SparkSession, work: Work, settings: Settings) -> Graph:
    if not has_graph(work.folder("graph")):
        raise CobuyError(f"The graph of run {work.run_id} is no longer in {work.root}. Make a new run first.")
    return load_graph(Engine.of(spark, settings.engine), work.folder("graph"), with_ages=False)
