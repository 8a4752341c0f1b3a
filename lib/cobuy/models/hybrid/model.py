"""The default model: several signals, each where the input supports it, for `recommend` to blend."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Mask
from cobuy.graph import kinds
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models import content
from cobuy.models.gnn.model import Gcn, LightGcn
from cobuy.models.hybrid.collaborative import collaborative_scores
from cobuy.models.hybrid.custom import custom_scores, signal_of
from cobuy.models.hybrid.ease import fit_ease
from cobuy.models.hybrid.factors import fit_factors
from cobuy.models.hybrid.habit_signals import fit_habits, habit_scores
from cobuy.models.hybrid.recency import fit_sequences, fit_trend
from cobuy.models.hybrid.recent import recent_scores
from cobuy.models.hybrid.signals import OPTIONAL, SIGNALS
from cobuy.models.model import Matrices, Model, Needs
from cobuy.models.neighbors import supported_neighbors
from cobuy.models.signal import Scores, Signal

_CONTENT_NEIGHBORS = 100


@dataclass(frozen=True)
class Hybrid(Model):
    custom: Matrices = field(default_factory=dict)  # from `pack_signal`

    name = "hybrid"
    needs = Needs(ages=True)
    optional = OPTIONAL
    search_space: ClassVar = {
        "similarity.neighbors": [50, 100, 200],
        "model.ridge": [1.25, 2.5, 5.0, 10.0, 20.0],
    }

    @property
    def blended(self) -> tuple[Signal, ...]:
        return *SIGNALS, *map(signal_of, self.custom)

    @property
    def neural(self) -> Model | None:
        """The model behind the signal `gnn`."""
        chosen = (model for model in (Gcn, LightGcn) if model.name == self.settings.model.gnn_signal)
        return next((model(self.settings) for model in chosen), None)

    def check(self) -> None:
        if self.neural:
            self.neural.check()

    def fit(self, graph: Graph) -> Matrices:
        everything = graph.matrix(kinds.INTEREST)
        degrees = everything.column_sums()
        fitted = {"degree": _per_item(graph, degrees)}
        if "factors" not in self.skipped:
            vectors = fit_factors(everything, degrees, graph.item_hashes)
            fitted["factors"] = Matrix.of(vectors, graph.engine.axis_of([len(vectors)]))
        fitted["ease"], fitted["explained"] = fit_ease(
            graph, graph.matrix(kinds.INTEREST, damped=True), degrees, self.settings
        )
        if graph.has_times:
            fitted |= fit_sequences(graph, degrees, self.skipped)
            fitted |= {"trend": _per_item(graph, fit_trend(graph)), "habits": fit_habits(graph)}
        sources, sizes = content.likely_sources(degrees), np.maximum(degrees, 1)
        if alike := content.similarity(graph, self.settings.similarity, sources):
            mask = Mask.off_diagonal(alike.left, sizes**0.1)
            fitted["content"] = supported_neighbors(alike, _CONTENT_NEIGHBORS, mask, sizes * sources)
        if self.neural:
            fitted |= self.neural.fit(graph)
        return fitted | dict(self.custom)

    def score(self, graph: Graph, fitted: Matrices, query_users: Blocks[History]) -> dict[Signal, Scores]:
        liked, degrees = query_users.map(History.liked), fitted["degree"].whole().ravel()
        scores: dict[str, Scores] = {
            **collaborative_scores(graph, fitted, liked, degrees, self.skipped),
            **habit_scores(graph, fitted, liked),
            **recent_scores(graph, fitted, liked, self.settings, self.skipped),
            "degree": np.log1p(degrees + graph.item_stats["guest_orders"].to_numpy()),
            "explained": np.log(0.02 + np.maximum(fitted["explained"].whole().ravel(), 0)),
        }
        if "trend" in fitted:
            scores["trend"] = np.log1p(fitted["trend"].whole().ravel())
        if self.neural:
            [scores["gnn"]] = self.neural.score(graph, fitted, query_users).values()
        present = [signal for signal in SIGNALS if signal.name in scores.keys() - self.skipped]
        if "trend" in scores:  # it puts forward the best sellers of today, in place of those of all time
            present = [replace(each, candidates=0) if each.name == "degree" else each for each in present]
        return {signal: scores[signal.name] for signal in present} | custom_scores(graph, fitted, liked)


def _per_item(graph: Graph, values: NDArray) -> Matrix:
    return Matrix.of(values.astype(np.float32)[:, None], graph.items)
