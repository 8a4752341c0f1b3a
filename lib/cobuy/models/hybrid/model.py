"""The default model: several signals, each where the input supports it, for `recommend` to blend."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.config import Settings
from cobuy.engine import csr
from cobuy.engine.blocks import Blocks
from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Mask, Product, top_k
from cobuy.graph import kinds
from cobuy.graph.graph import Graph
from cobuy.graph.history import History
from cobuy.models import content
from cobuy.models.gnn.model import Gcn, LightGcn
from cobuy.models.hybrid.ease import fit_ease
from cobuy.models.hybrid.factors import fit_factors
from cobuy.models.hybrid.recency import fit_sequences, fit_trend, later_items
from cobuy.models.model import Matrices, Model, Needs
from cobuy.models.neighbors import sample_users
from cobuy.models.signal import Scores, Signal

_NEIGHBORS = 100
_USERS_PER_ITEM = 256
_CANDIDATES_PER_ITEM = 6
_KINDS = {"purchases": kinds.PURCHASE, "carts": kinds.CART, "views": kinds.VIEW}

_SIGNALS = (
    Signal(name="ease", family="similar items", candidates=60, prior=0.15, explains=True),
    Signal(name="peak", family="similar items", prior=0.35),
    Signal(name="hop", family="similar items", candidates=60, prior=0.5),
    Signal(name="far", family="similar items", prior=0.0),
    Signal(name="users", family="similar customers", candidates=30, prior=0.15),
    Signal(name="factors", family="taste", prior=0.3),
    Signal(name="gnn", family="taste", candidates=40, prior=0.5),
    Signal(name="near", family="recent activity", candidates=40, prior=0.3, explains=True),
    Signal(name="after", family="recent activity", candidates=40, prior=0.45),
    Signal(name="purchases", family="recent activity", candidates=40, prior=0.75),
    Signal(name="carts", family="recent activity", prior=0.4),
    Signal(name="views", family="recent activity", prior=0.3),
    Signal(name="own", family="own history", candidates=20, prior=0.5),
    Signal(name="content", family="content", candidates=30, prior=0.3, explains=True),
    Signal(name="profile", family="content", prior=0.1),
    Signal(name="degree", family="popularity", candidates=30, prior=-0.1),
    Signal(name="trend", family="popularity", candidates=30, prior=0.55),
    Signal(name="explained", family="popularity", prior=-0.15),
)


class Hybrid(Model):
    name = "hybrid"
    needs = Needs(ages=True)
    search_space: ClassVar = {
        "similarity.neighbors": [50, 100, 200],
        "model.ridge": [1.25, 2.5, 5.0, 10.0, 20.0],
    }
    blended = _SIGNALS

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
        fitted = {
            "degree": _per_item(graph, degrees),
            "factors": Matrix.of(fit_factors(everything, degrees), graph.items),
        }
        fitted["ease"], fitted["explained"] = fit_ease(
            graph, graph.matrix(kinds.INTEREST, damped=True), degrees, self.settings
        )
        if graph.has_times:
            fitted |= fit_sequences(graph, degrees) | {"trend": _per_item(graph, fit_trend(graph))}
        if alike := content.similarity(graph, self.settings.similarity):
            fitted["content"] = top_k(
                alike, _NEIGHBORS, Mask.off_diagonal(alike.left, np.maximum(degrees, 1) ** 0.1)
            )
        if self.neural:
            fitted |= self.neural.fit(graph)
        return fitted

    def score(self, graph: Graph, fitted: Matrices, query_users: Blocks[History]) -> dict[Signal, Scores]:
        liked, degrees = query_users.map(History.liked), fitted["degree"].whole().ravel()
        scores: dict[str, Scores] = {
            **_collaborative(
                graph, fitted, graph.per_user(liked.map(lambda history: history.binary)), degrees
            ),
            **_recent(graph, fitted, liked, self.settings),
            "degree": np.log1p(degrees + graph.item_stats["guest_orders"].to_numpy()),
            "explained": np.log(0.02 + np.maximum(fitted["explained"].whole().ravel(), 0)),
        }
        if "trend" in fitted:
            scores["trend"] = np.log1p(fitted["trend"].whole().ravel())
        if self.neural:
            [scores["gnn"]] = self.neural.score(graph, fitted, query_users).values()
        signals = [signal for signal in _SIGNALS if signal.name in scores]
        if "trend" in scores:  # it puts forward the best sellers of today, in place of those of all time
            signals = [replace(each, candidates=0) if each.name == "degree" else each for each in signals]
        return {signal: scores[signal.name] for signal in signals}


def _collaborative(
    graph: Graph, fitted: Mapping[str, Matrix], own: Matrix, degrees: NDArray
) -> dict[str, Product]:
    ease, damped, root = (
        fitted["ease"],
        graph.matrix(kinds.INTEREST, damped=True),
        np.sqrt(np.maximum(degrees, 1)),
    )
    rare = own.map(lambda block: csr.scaled(block, columns=1 / root))
    others = sample_users(graph, damped, _USERS_PER_ITEM, degrees).T
    alike = top_k(Product(rare, others), _NEIGHBORS, Mask.off_diagonal(own))
    vectors = fitted["factors"].whole()
    shared = graph.engine.broadcast(vectors)
    taste = Matrix(rare.blocks.map(lambda block: block @ shared.value), fitted["factors"].columns, 0)

    def onward(product: Product) -> Product:
        return Product(top_k(product, _NEIGHBORS).map(_narrowed, own), ease)

    hop = onward(Product(rare, ease))
    return {
        "ease": Product(own, ease),
        "peak": Product(own, ease.map(_squared)),
        "hop": hop,
        "far": onward(hop),
        "users": Product(alike.map(_squared), damped),
        "factors": Product(taste, Matrix.of(vectors * root[:, None], graph.items).T),
    }


def _recent(
    graph: Graph, fitted: Mapping[str, Matrix], liked: Blocks[History], settings: Settings
) -> dict[str, Scores]:
    """Signals in which a user's later items count for more."""
    later = liked.map(later_items)

    def weighed(weigh: Callable[[History, NDArray], NDArray]) -> Matrix:
        def block(history: History, later: NDArray) -> csr_array:
            values = weigh(history, later)
            return csr.where(csr.with_values(history.pairs, values), values > 1e-6)

        return graph.per_user(liked.map(block, later))

    recent = weighed(lambda _, later: 1 / (1 + later))
    products: dict[str, Scores] = {}
    if "near" in fitted:
        products["near"] = Product(weighed(lambda _, later: np.ones(len(later))), fitted["near"])
        products["after"] = Product(weighed(lambda _, later: np.exp2(-later)), fitted["after"])
    present = {name: kind for name, kind in _KINDS.items() if graph.metadata.kinds & kind}
    for name, kind in present.items() if len(present) > 1 else ():
        of_kind = weighed(lambda history, later, kind=kind: (history.strongest_kinds == kind) / (1 + later))  # type: ignore[misc]
        products[name] = Product(of_kind, fitted.get("near", fitted["ease"]))
    if "content" in fitted:
        products["content"] = Product(recent, fitted["content"])
        products["profile"] = content.profile_match(graph, recent, settings.similarity)
    browsed = settings.recommend.exclude == "bought" and graph.metadata.kinds & (kinds.CART | kinds.VIEW)
    if browsed or settings.recommend.exclude == "none" or settings.rules.repeat or settings.rules.repeat_rate:
        interest = weighed(lambda h, later: (1 + h.pairs.data + (h.kinds & kinds.CART)) / np.sqrt(1 + later))
        products["own"] = Product(interest, Matrix.identity(graph.items))
    return products


def _narrowed(ranked: csr_array, own: csr_array) -> csr_array:
    """Keep the best 6 candidates per history item before the next hop."""
    return csr.where(
        ranked, csr.places(ranked) < csr.per_entry(ranked, _CANDIDATES_PER_ITEM * (csr.lengths(own) + 1))
    )


def _squared(block: csr_array) -> csr_array:
    return csr.with_values(block, np.square(block.data))


def _per_item(graph: Graph, values: NDArray) -> Matrix:
    return Matrix.of(values.astype(np.float32)[:, None], graph.items)
