"""The default model: several signals, each where the input supports it, for `recommend` to blend."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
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
from cobuy.models.hybrid import habits, signals
from cobuy.models.hybrid.custom import custom_scores, signal_of
from cobuy.models.hybrid.ease import fit_ease
from cobuy.models.hybrid.factors import fit_factors, taste_match
from cobuy.models.hybrid.recency import fit_sequences, fit_trend, later_items
from cobuy.models.hybrid.signals import SIGNALS
from cobuy.models.model import Matrices, Model, Needs
from cobuy.models.neighbors import sample_users
from cobuy.models.signal import PerOwnItem, PerUser, Scores, Signal

_NEIGHBORS = 100
_USERS_PER_ITEM = 256
_CANDIDATES_PER_ITEM = 6
_KINDS = {"purchases": kinds.PURCHASE, "carts": kinds.CART, "views": kinds.VIEW}


@dataclass(frozen=True)
class Hybrid(Model):
    custom: Matrices = field(default_factory=dict)  # from `pack_signal`

    name = "hybrid"
    needs = Needs(ages=True)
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
        vectors = fit_factors(everything, degrees, graph.item_hashes)
        fitted = {
            "degree": _per_item(graph, degrees),
            "factors": Matrix.of(vectors, graph.engine.axis_of([len(vectors)])),
        }
        fitted["ease"], fitted["explained"] = fit_ease(
            graph, graph.matrix(kinds.INTEREST, damped=True), degrees, self.settings
        )
        if graph.has_times:
            fitted |= fit_sequences(graph, degrees) | {"trend": _per_item(graph, fit_trend(graph))}
        if graph.has_times:
            among = graph.strongest

            def item_sums(history: History) -> NDArray:
                liked = history.liked()
                return csr.by_column(liked.pairs) @ habits.Rhythm(liked, among).item_sums()

            fitted["habits"] = Matrix.of(graph.history.sum(item_sums).astype(np.float32), graph.items)
        if alike := content.similarity(graph, self.settings.similarity):
            fitted["content"] = top_k(
                alike, _NEIGHBORS, Mask.off_diagonal(alike.left, np.maximum(degrees, 1) ** 0.1)
            )
        if self.neural:
            fitted |= self.neural.fit(graph)
        return fitted | dict(self.custom)

    def score(self, graph: Graph, fitted: Matrices, query_users: Blocks[History]) -> dict[Signal, Scores]:
        liked, degrees = query_users.map(History.liked), fitted["degree"].whole().ravel()
        scores: dict[str, Scores] = {
            **_collaborative(graph, fitted, liked, degrees),
            **_habitual(graph, fitted, liked),
            **_recent(graph, fitted, liked, self.settings),
            "degree": np.log1p(degrees + graph.item_stats["guest_orders"].to_numpy()),
            "explained": np.log(0.02 + np.maximum(fitted["explained"].whole().ravel(), 0)),
        }
        if "trend" in fitted:
            scores["trend"] = np.log1p(fitted["trend"].whole().ravel())
        if self.neural:
            [scores["gnn"]] = self.neural.score(graph, fitted, query_users).values()
        present = [signal for signal in SIGNALS if signal.name in scores]
        if "trend" in scores:  # it puts forward the best sellers of today, in place of those of all time
            present = [replace(each, candidates=0) if each.name == "degree" else each for each in present]
        return {signal: scores[signal.name] for signal in present} | custom_scores(graph, fitted, liked)


def _collaborative(
    graph: Graph, fitted: Mapping[str, Matrix], liked: Blocks[History], degrees: NDArray
) -> dict[str, Scores]:
    own, among = graph.per_user(liked.map(lambda history: history.binary)), graph.strongest
    ease, damped, root = (
        fitted["ease"],
        graph.matrix(kinds.INTEREST, damped=True),
        np.sqrt(np.maximum(degrees, 1)),
    )
    rare = own.map(lambda block: csr.scaled(block, columns=1 / root))
    others = sample_users(graph, damped, _USERS_PER_ITEM, degrees).T
    alike = top_k(Product(rare, others), _NEIGHBORS, Mask(graph.vertices_of(liked))).map(_squared)

    def onward(product: Product) -> Product:
        return Product(top_k(product, _NEIGHBORS).map(_narrowed, own), ease)

    def order_shares(history: History) -> csr_array:
        liked = history.liked()
        return csr.with_values(liked.pairs, habits.order_shares(liked, among))

    hop = onward(Product(rare, ease))
    peers = (
        {"peers": Product(alike, graph.per_user(graph.history.map(order_shares)))}
        if graph.has_repeats and graph.has_times
        else {}
    )
    return {
        "ease": Product(own, ease),
        "peak": Product(own, ease.map(_squared)),
        "hop": hop,
        "far": onward(hop),
        "users": Product(alike, damped),
        **peers,
        "factors": taste_match(rare, fitted["factors"].whole(), degrees),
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
        latest = weighed(lambda history, _: habits.later_moments(history) == 0)
        lately = weighed(lambda history, _: habits.recency(history))
        products["latest_after"] = Product(latest, fitted["after"])
        products["latest_near"] = Product(latest, fitted["near"])
        products["lately_near"] = lately_near = Product(lately, fitted["near"])
        products["lately_hop"] = Product(top_k(lately_near, 50), fitted["near"])
    present = {name: kind for name, kind in _KINDS.items() if graph.metadata.kinds & kind}
    for name, kind in present.items() if len(present) > 1 else ():
        of_kind = weighed(lambda history, later, kind=kind: (history.strongest_kinds == kind) / (1 + later))  # type: ignore[misc]
        products[name] = Product(of_kind, fitted.get("near", fitted["ease"]))
    if "content" in fitted:
        products["content"] = Product(recent, fitted["content"])
        products["profile"] = content.profile_match(graph, recent, settings.similarity)
    return products


def _habitual(graph: Graph, fitted: Mapping[str, Matrix], liked: Blocks[History]) -> dict[str, Scores]:
    """Signals of the user's own items, of the user's pace, and of the items' recent and repeated sales."""
    among, scores = graph.strongest, dict[str, Scores]()
    comes_back = graph.has_repeats or graph.metadata.kinds & (kinds.CART | kinds.VIEW)

    def add(
        kind: type[PerOwnItem | PerUser], inputs: Blocks[dict[str, NDArray]], names: tuple[str, ...]
    ) -> None:
        scores.update({name: kind(inputs.map(itemgetter(name))) for name in names})

    if comes_back:
        add(
            PerOwnItem,
            liked.map(lambda history: habits.own_inputs(history, later_items(history))),
            signals.OWN,
        )
        add(PerUser, liked.map(habits.user_inputs), signals.USER)
    if "habits" in fitted:
        per_item = habits.item_inputs(fitted["habits"].whole())
        rhythm, gaps = (
            liked.map(partial(habits.Rhythm, among=among)),
            graph.engine.broadcast(np.expm1(per_item["item_gap"])),
        )
        scores |= per_item
        add(PerUser, rhythm.map(habits.Rhythm.user_inputs), signals.PACE)
        if comes_back:
            add(PerOwnItem, rhythm.map(lambda each: each.own_inputs(gaps.value)), signals.RHYTHM)
    return scores


def _narrowed(ranked: csr_array, own: csr_array) -> csr_array:
    """Keep the best 6 candidates per history item before the next hop."""
    return csr.where(
        ranked, csr.places(ranked) < csr.per_entry(ranked, _CANDIDATES_PER_ITEM * (csr.lengths(own) + 1))
    )


def _squared(block: csr_array) -> csr_array:
    return csr.with_values(block, np.square(block.data))


def _per_item(graph: Graph, values: NDArray) -> Matrix:
    return Matrix.of(values.astype(np.float32)[:, None], graph.items)
