"""A model fitted on a graph. Runs, the Python API, `compare` and `tune` all get their lists from this."""

from dataclasses import dataclass

from cobuy.config import Settings
from cobuy.engine.blocks import Blocks
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models import model_of
from cobuy.models.model import Matrices
from cobuy.recommend.blend import Blend
from cobuy.recommend.learning import learn_blend
from cobuy.recommend.lists import Lists, make_lists
from cobuy.recommend.relations import Relation, make_relations
from cobuy.recommend.rules import Rules
from cobuy.spark.steps import labeled
from cobuy.store.location import Location
from cobuy.store.matrices import load_matrices, save_matrices


@dataclass(frozen=True)
class Recommender:
    graph: Graph
    settings: Settings
    rules: Rules
    matrices: Matrices  # lazy, until they are saved or persisted
    blend: Blend | None
    blend_users: int = 0  # how many it was just fitted on

    @classmethod
    def fit(cls, graph: Graph, settings: Settings, rules: Rules) -> "Recommender":
        model = model_of(settings)
        with labeled(graph.engine.spark, "blend"):
            blend, users = learn_blend(model, graph, rules) if model.blended else (None, 0)
        with labeled(graph.engine.spark, model.name):
            return cls(graph, settings, rules, model.fit(graph), blend, users)

    @classmethod
    def load(cls, graph: Graph, settings: Settings, rules: Rules, folder: Location) -> "Recommender":
        blend = Blend.from_json((folder / "blend.json").read_json()) if model_of(settings).blended else None
        return cls(graph, settings, rules, load_matrices(graph.engine, folder), blend)

    def save(self, folder: Location) -> None:
        with labeled(self.graph.engine.spark, self.settings.model.name):
            save_matrices(self.matrices, folder)
        if self.blend:
            (folder / "blend.json").write_json(self.blend.to_json())

    def lists(self, query_users: Blocks[History] | None = None) -> Blocks[Lists]:
        """Lists with reasons for all users, or without them for those with rows in `query_users`."""
        signals = model_of(self.settings).score(self.graph, self.matrices, query_users or self.graph.history)
        return make_lists(self.graph, signals, self.blend, self.rules, self.settings, query_users)

    def relations(self) -> Blocks[dict[str, Relation]]:
        return make_relations(self.graph, self.rules, self.settings)
