"""The recommenders. A model only scores: `recommend` blends, applies the rules and fills short lists."""

from collections.abc import Mapping
from importlib import import_module
from typing import Protocol, cast

from cobuy.config import Settings
from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.signal import Signal

_MODULES = {
    "hybrid": "hybrid",
    "item": "item",
    "user": "user",
    "content": "content",
    "p3alpha": "walks",
    "rp3beta": "walks",
    "popular": "popular",
    "gcn": "gnn",
    "lightgcn": "gnn",
}


class Model(Protocol):
    """A module with these two functions. One with several signals also has FIXED_WEIGHTS, by their names."""

    def fit(self, graph: Graph, settings: Settings) -> Mapping[str, Matrix]:
        """What is stored with the run."""

    def signals(
        self, graph: Graph, fitted: Mapping[str, Matrix], query_users: Blocks[History], settings: Settings
    ) -> Mapping[str, Signal]:
        """Scores for the users whose rows of `query_users` are not empty. Several signals are blended."""


def model_of(settings: Settings) -> Model:
    return cast(Model, import_module(f"{__name__}.{_MODULES[settings.model.name]}"))


def check_model(settings: Settings) -> None:
    """Refuse at once a model that needs an extra which is not installed."""
    if settings.model.gnn_signal or _MODULES[settings.model.name] == "gnn":
        import_module(f"{__name__}.gnn").check(settings)
