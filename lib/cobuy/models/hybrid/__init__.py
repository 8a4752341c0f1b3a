"""The default model: several signals, each where the input supports it, for `recommend` to blend."""

from collections.abc import Callable, Mapping
from dataclasses import replace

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
from cobuy.models import content, model_of
from cobuy.models.hybrid.ease import fit_ease
from cobuy.models.hybrid.factors import fit_factors
from cobuy.models.hybrid.recency import fit_sequences, fit_trend, later_items
from cobuy.models.neighbors import sample_users
from cobuy.models.signal import Scores, Signal

_NEIGHBORS = 100
_USERS_PER_ITEM = 256
_LEADS_PER_ITEM = 6
_KINDS = {"purchases": kinds.PURCHASE, "carts": kinds.CART, "views": kinds.VIEW}

# name: family, candidates, weight before fitting
_ROLES = {
    "ease": ("similar items", 60, 0.15),
    "peak": ("similar items", 0, 0.35),
    "hop": ("similar items", 60, 0.5),
    "far": ("similar items", 0, 0.0),
    "users": ("similar customers", 30, 0.15),
    "factors": ("taste", 0, 0.3),
    "gnn": ("taste", 40, 0.5),
    "near": ("recent activity", 40, 0.3),
    "after": ("recent activity", 40, 0.45),
    "purchases": ("recent activity", 40, 0.75),
    "carts": ("recent activity", 0, 0.4),
    "views": ("recent activity", 0, 0.3),
    "own": ("own history", 20, 0.5),
    "content": ("content", 30, 0.3),
    "profile": ("content", 0, 0.1),
    "degree": ("popularity", 30, -0.1),
    "trend": ("popularity", 30, 0.55),
    "explained": ("popularity", 0, -0.15),
}
FIXED_WEIGHTS = {name: weight for name, (_, _, weight) in _ROLES.items()}
_FROM_OWN_ITEMS = ("ease", "near", "content")


def fit(graph: Graph, settings: Settings) -> dict[str, Matrix]:
    everything = graph.matrix(kinds.LIKED)
    degrees = everything.column_sums()
    fitted = {
        "degree": _per_item(graph, degrees),
        "factors": Matrix.of(fit_factors(everything, degrees), graph.items),
    }
    fitted["ease"], fitted["explained"] = fit_ease(
        graph, graph.matrix(kinds.LIKED, damped=True), degrees, settings
    )
    if graph.has_times:
        fitted |= fit_sequences(graph, degrees) | {"trend": _per_item(graph, fit_trend(graph))}
    if alike := content.similarity(graph, settings.similarity):
        fitted["content"] = top_k(
            alike, _NEIGHBORS, Mask.off_diagonal(alike.left, np.maximum(degrees, 1) ** 0.1)
        )
    if neural := _neural(settings):
        fitted |= model_of(neural).fit(graph, neural)
    return fitted


def signals(
    graph: Graph, fitted: Mapping[str, Matrix], query_users: Blocks[History], settings: Settings
) -> dict[str, Signal]:
    liked, degrees = query_users.map(History.liked), fitted["degree"].whole().ravel()
    scores: dict[str, Scores] = {
        **_collaborative(graph, fitted, graph.per_user(liked.map(lambda history: history.binary)), degrees),
        **_recent(graph, fitted, liked, settings),
        "degree": np.log1p(degrees + graph.item_stats["guest_orders"].to_numpy()),
        "explained": np.log(0.02 + np.maximum(fitted["explained"].whole().ravel(), 0)),
    }
    if "trend" in fitted:
        scores["trend"] = np.log1p(fitted["trend"].whole().ravel())
    if neural := _neural(settings):
        [signal] = model_of(neural).signals(graph, fitted, query_users, neural).values()
        scores["gnn"] = signal.scores
    made = {
        name: Signal(scores[name], name in _FROM_OWN_ITEMS, *role[:2])
        for name, role in _ROLES.items()
        if name in scores
    }
    return made | {"degree": replace(made["degree"], candidates=0)} if "trend" in made else made


def _collaborative(
    graph: Graph, fitted: Mapping[str, Matrix], own: Matrix, degrees: NDArray
) -> dict[str, Product]:
    ease, damped, root = (
        fitted["ease"],
        graph.matrix(kinds.LIKED, damped=True),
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
    """Most histories are short, and following fewer leads from them saves much time and no accuracy."""
    return csr.where(
        ranked, csr.places(ranked) < csr.per_entry(ranked, _LEADS_PER_ITEM * (csr.lengths(own) + 1))
    )


def _squared(block: csr_array) -> csr_array:
    return csr.with_values(block, np.square(block.data))


def _per_item(graph: Graph, values: NDArray) -> Matrix:
    return Matrix.of(values.astype(np.float32)[:, None], graph.items)


def _neural(settings: Settings) -> Settings | None:
    name = settings.model.gnn_signal
    return settings.changed({"model.name": name}) if name else None
