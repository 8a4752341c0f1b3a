"""What the stages of one run share while they run in one process."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from pyspark.sql import SparkSession

from cobuy.config import Settings
from cobuy.engine.blocks import Engine
from cobuy.graph.graph import Graph
from cobuy.graph.kinds import PURCHASE
from cobuy.graph.log import Log, read_log
from cobuy.graph.storage import load_graph
from cobuy.ingest.catalog.known import Catalog
from cobuy.ingest.inputs import Sources
from cobuy.ingest.stage import stored_descriptions
from cobuy.models import model_of
from cobuy.pipeline.inputs import given_catalog
from cobuy.publish.writer import Writer
from cobuy.recommend.recommender import Recommender
from cobuy.store.delta import Table
from cobuy.store.frames import read_table
from cobuy.store.location import Location
from cobuy.store.work import Manifest, Work

FITTED = "fitted"  # the model's folder


@dataclass(frozen=True)
class Outcome:
    counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    weights: dict[str, float] = field(default_factory=dict)


@dataclass
class Job:
    """Whatever it holds of an earlier stage was read from that stage's folder, as another process would."""

    writer: Writer
    work: Work
    shared: Manifest  # what the manifests of all stages have in common
    sources: Sources | None = None

    @property
    def spark(self) -> SparkSession:
        return self.writer.spark

    @property
    def as_of(self) -> datetime | None:
        return self.shared.as_of

    @property
    def settings(self) -> Settings:
        return self.shared.settings.denying(self.shared.standing_deny)

    @cached_property
    def engine(self) -> Engine:
        return Engine.of(self.spark, self.settings.engine)

    @property
    def catalog(self) -> Catalog:
        return Catalog(given_catalog(self.work), stored_descriptions(self.work.out), self.settings)

    @cached_property
    def log(self) -> Log:
        events = read_table(self.spark, Table(self.work.out, "events"), self.shared.events_version)
        return read_log(events, self.catalog, self.settings.graph, self.as_of)

    @cached_property
    def graph(self) -> Graph:
        return self.for_model(load_graph(self.engine, self.work.folder("graph")))

    @property
    def fitted_folder(self) -> Location:
        return self.work.folder("similarity") / FITTED

    @cached_property
    def recommender(self) -> Recommender:
        return Recommender.load(self.graph, self.settings, self.fitted_folder)

    def for_model(self, graph: Graph) -> Graph:
        graph.with_ages = (
            model_of(self.settings).needs.ages or graph.has_repeats or graph.strongest != PURCHASE
        )
        graph.checkpoints = self.work.root / "checkpoints"
        return graph

    def unload(self) -> None:
        """Let go of the graph and its model, so that Spark can free their blocks and broadcasts."""
        for name in ("graph", "recommender"):
            vars(self).pop(name, None)
