"""What every model is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from cobuy.config import Settings
from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models.signal import Scores, Signal

Matrices = Mapping[str, Matrix]
SearchSpace = Mapping[str, list[Any]]  # the values that `cobuy tune` tries for each setting, in order

# Fitted matrices by these names are published too, as `similar_users` and `embeddings`.
USER_NEIGHBORS, USER_VECTORS, ITEM_VECTORS = "user_neighbors", "user_vectors", "item_vectors"
# The product of these is a predicted rating, which evaluation then measures.
USER_RATING_VECTORS, ITEM_RATING_VECTORS = "user_rating_vectors", "item_rating_vectors"


@dataclass(frozen=True)
class Needs:
    ages: bool = False  # it reads the edges' times, where there are any
    features: bool = False  # it cannot run without
    extra: str | None = None  # the optional dependencies that it runs on


@dataclass(frozen=True)
class Model(ABC):
    """A model only scores: `recommend` blends its signals, applies the rules and fills short lists."""

    settings: Settings
    skipped: frozenset[str] = field(default=frozenset(), kw_only=True)  # signals that need not be computed

    name: ClassVar[str]
    needs: ClassVar[Needs] = Needs()
    search_space: ClassVar[SearchSpace] = {}
    optional: ClassVar[tuple[frozenset[str], ...]] = ()  # groups of signals that share a cost, dearest first

    @property
    def blended(self) -> tuple[Signal, ...]:
        """All the signals that it can have, if there are several."""
        return ()

    def check(self) -> None:  # noqa: B027
        """Raise before any work is done if this machine cannot fit it."""

    @abstractmethod
    def fit(self, graph: Graph) -> Matrices:
        """What is stored with the run."""

    @abstractmethod
    def score(self, graph: Graph, fitted: Matrices, query_users: Blocks[History]) -> dict[Signal, Scores]:
        """Scores for the users whose rows of `query_users` are not empty. They may be others than the graph's."""
