"""The graph that the served run was made from."""

from pyspark.sql import SparkSession

from cobuy.config import Settings
from cobuy.engine.blocks import Engine
from cobuy.graph.graph import Graph
from cobuy.graph.storage import load_graph
from cobuy.store.location import Location
from cobuy.store.releases import served_work


def graph_of(spark: SparkSession, out: Location, settings: Settings) -> Graph:
    graph = load_graph(Engine.of(spark, settings.engine), served_work(out).folder("graph"))
    graph.with_ages = False
    return graph
