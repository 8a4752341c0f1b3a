"""What the stages of one run share while they run in one process."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from pyspark.sql import SparkSession

from cobuy.config import Settings
from cobuy.engine.blocks import Engine
from cobuy.engine.matrix import Matrix
from cobuy.graph.graph import Graph
from cobuy.graph.storage import has_graph, load_graph
from cobuy.ingest import Sources
from cobuy.recommend.blend import Blend
from cobuy.recommend.rules import Rules, make_rules
from cobuy.store.lease import Lease
from cobuy.store.location import Location
from cobuy.store.matrices import load_matrices
from cobuy.store.work import Work


@dataclass(frozen=True)
class Outcome:
    counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    weights: dict[str, float] = field(default_factory=dict)


@dataclass
class Job:
    """Whatever it holds of an earlier stage was read from that stage's folder, as another process would."""

    spark: SparkSession
    work: Work
    lease: Lease
    settings: Settings
    as_of: datetime | None
    events_version: int | None
    sources: Sources | None

    @cached_property
    def engine(self) -> Engine:
        return Engine.of(self.spark, self.settings.engine)

    @cached_property
    def graph(self) -> Graph:
        return self._load(self.work.folder("graph"))

    @property
    def earlier_folder(self) -> Location:
        return self.work.folder("graph") / "earlier"

    @cached_property
    def earlier(self) -> Graph | None:
        """The graph without the held-out events, if there are enough to evaluate on."""
        return self._load(self.earlier_folder) if has_graph(self.earlier_folder) else None

    @cached_property
    def rules(self) -> Rules:
        return make_rules(self.graph, self.settings)

    @property
    def fitted_folder(self) -> Location:
        return self.work.folder("similarity") / "fitted"

    @cached_property
    def fitted(self) -> dict[str, Matrix]:
        return load_matrices(self.engine, self.fitted_folder)

    @property
    def blend_file(self) -> Location:
        return self.fitted_folder / "blend.json"

    @property
    def blend(self) -> Blend | None:
        return Blend.from_json(self.blend_file.read_json()) if self.blend_file.exists() else None

    def release_served(self) -> None:
        """Let go of the whole graph and its model, so that Spark can free their blocks and broadcasts."""
        for name in ("graph", "rules", "fitted"):
            vars(self).pop(name, None)

    def _load(self, folder: Location) -> Graph:
        graph = load_graph(self.engine, folder, with_ages=self.settings.model.name == "hybrid")
        return replace(graph, checkpoints=self.work.root / "checkpoints")
