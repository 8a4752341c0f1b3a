"""A model fitted on a graph. Runs, the Python API, `compare` and `tune` all get their lists from this."""

from dataclasses import dataclass, replace
from functools import cached_property

from cobuy.config import Settings
from cobuy.engine.blocks import Blocks
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models import Model, model_of
from cobuy.models.model import Matrices
from cobuy.recommend.blend import Blend
from cobuy.recommend.learning import learn_blend
from cobuy.recommend.placement import MAIN, REORDERS, Placement
from cobuy.recommend.ranker import Ranker
from cobuy.recommend.relations import Relation, make_relations
from cobuy.recommend.steady import SERVED
from cobuy.spark.steps import labeled
from cobuy.store.location import Location
from cobuy.store.matrices import load_matrices, save_matrices


@dataclass(frozen=True)
class Recommender:
    graph: Graph
    settings: Settings
    matrices: Matrices  # lazy, until they are saved or persisted
    blend: Blend | None
    blend_users: int = 0  # how many examples it was just fitted on

    @classmethod
    def fit(cls, graph: Graph, model: Model, blend: Blend | None = None) -> "Recommender":
        """A model that blends learns its blend, unless one is given."""
        users = 0
        if model.blended and not blend:
            with labeled(graph.engine.spark, "blend"):
                blend, users = learn_blend(model, graph)
        with labeled(graph.engine.spark, model.name):
            return cls(graph, model.settings, _for_blend(model, blend).fit(graph), blend, users)

    @classmethod
    def load(cls, graph: Graph, settings: Settings, folder: Location) -> "Recommender":
        blend = Blend.from_json((folder / "blend.json").read_json()) if model_of(settings).blended else None
        return cls(graph, settings, load_matrices(graph.engine, folder), blend)

    def save(self, folder: Location) -> None:
        with labeled(self.graph.engine.spark, self.settings.model.name):
            save_matrices(self.matrices, folder)
        if self.blend:
            (folder / "blend.json").write_json(self.blend.to_json())

    @cached_property
    def main(self) -> Placement:
        return Placement.main(self.graph, self.settings)

    def placement(self, name: str) -> Placement:
        if name in (MAIN, REORDERS):
            return self.main if name == MAIN else self.main.reorders()
        return Placement.named(self.graph, self.settings, name)

    def ranker(self, query_users: Blocks[History] | None = None) -> Ranker:
        """For the graph's users, or for any histories."""
        histories = query_users or self.graph.history
        signals = _for_blend(model_of(self.settings), self.blend).score(self.graph, self.matrices, histories)
        served = self.matrices.get(SERVED) if histories.axis is self.graph.users else None
        return Ranker(
            self.graph, histories, signals, self.blend, self.main, served, self.settings.recommend.steadiness
        )

    def relations(self) -> Blocks[dict[str, Relation]]:
        return make_relations(self.graph, self.main.rules, self.settings)


def placements_of(graph: Graph, settings: Settings) -> dict[str, Placement]:
    """All that a run publishes."""
    main = Placement.main(graph, settings)
    named = {name: Placement.named(graph, settings, name) for name in settings.placements}
    return {MAIN: main} | ({REORDERS: main.reorders()} if graph.has_repeats else {}) | named


def _for_blend(model: Model, blend: Blend | None) -> Model:
    unused = {signal.name for signal in model.blended}.difference(blend.names) if blend else ()
    return replace(model, skipped=frozenset(unused))
