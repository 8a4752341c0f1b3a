"""The block join. B is broadcast where it fits the budget; otherwise A's blocks meet B's panels in a grid.

Both plans give the same result, since neither splits the inner dimension.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from pyspark import RDD

from cobuy.engine.blocks import STORAGE, Blocks, in_order, together
from cobuy.engine.matrix import Matrix, stack
from cobuy.engine.panel import Measure, Panel, Ranked, merge_ranked
from cobuy.spark.share import Shared

R = TypeVar("R")

_BLOCKS_PER_GRID_TASK = 8


@dataclass(frozen=True)
class Product:
    """left x right. For embeddings, `right` is the transpose of a dense matrix."""

    left: Matrix
    right: Matrix
    measure: Measure = Measure()


@dataclass(frozen=True)
class Mask:
    excluded: Matrix | None = None  # each row's columns to leave out
    multipliers: NDArray | None = None  # one per column, where zero denies
    least: float = 0  # smaller sums are left out

    @classmethod
    def off_diagonal(cls, rows: Matrix, multipliers: NDArray | None = None, least: float = 0) -> "Mask":
        """For the neighbors of a matrix's rows: nothing is its own neighbor."""
        return cls(Matrix.identity(rows.rows), multipliers, least)


def top_k(product: Product, k: int, mask: Mask = Mask()) -> Matrix:
    """Each row's k best scores, best first, with ties going to the lower column."""
    best = top_k_with_sums(product, k, mask).map(itemgetter(0))
    filled_rows = min(product.left.rows.size, product.left.entries)
    return Matrix(best, product.right.columns, k * filled_rows)


def top_k_with_sums(product: Product, k: int, mask: Mask = Mask()) -> Blocks[Ranked]:
    given, measure, least = mask.multipliers, product.measure, mask.least
    multipliers = product.left.rows.engine.broadcast(None if given is None else given.astype(np.float32))

    def cell(panel: Panel, *blocks: Any) -> Ranked:
        return panel.top_k(*blocks, measure=measure, k=k, multipliers=multipliers.value, least=least)

    return block_join(product, [mask.excluded] if mask.excluded else [], cell, partial(merge_ranked, k=k))


def score_pairs(product: Product, pairs: Matrix) -> Blocks[NDArray]:
    """The product's sum at each entry of `pairs`, before any measure divides it."""
    return block_join(
        product, [pairs], partial(Panel.sums_at, measure=product.measure), partial(np.sum, axis=0)
    )


def largest_terms(product: Product, pairs: Matrix) -> Blocks[tuple[NDArray, NDArray]]:
    """At each entry of `pairs`, the term that adds most to a sparse product, and its inner index."""

    def merge(parts: list[tuple[NDArray, NDArray]]) -> tuple[NDArray, NDArray]:
        return np.max([terms for terms, _ in parts], axis=0), np.max([inners for _, inners in parts], axis=0)

    return block_join(product, [pairs], partial(Panel.largest_terms, measure=product.measure), merge)


def block_join(
    product: Product, beside: list[Matrix], cell: Callable[..., R], merge: Callable[[list[R]], R]
) -> Blocks[R]:
    """`cell(panel, left's block, *beside's blocks)` for every panel, merged for each block of rows."""
    rows = together(product.left.blocks, *(matrix.blocks for matrix in beside))
    right = _prepared(product.right, product.measure)
    if isinstance(right, Shared):
        return rows.map(lambda blocks: cell(right.value, *blocks))

    def cells(pair: tuple[list[Any], Panel]) -> Iterator[tuple[int, tuple[int, R]]]:
        group, panel = pair
        for index, blocks in group:
            yield index, (panel.columns.start, cell(panel, *blocks))

    # Each task takes several blocks, since every task gets its own copy of a panel.
    tasks = max(rows.axis.engine.cores, math.ceil(len(rows.axis) / _BLOCKS_PER_GRID_TASK))
    numbered = rows.rdd().mapPartitionsWithIndex(lambda index, values: [(index, value) for value in values])
    groups = numbered.coalesce(tasks).glom()
    grid = (
        (groups.persist(STORAGE) if right.getNumPartitions() > 1 else groups).cartesian(right).flatMap(cells)
    )
    return rows.axis.gather(grid, lambda _, parts: merge(in_order(parts)))


_PREPARED: "WeakKeyDictionary[Matrix, dict[str, Shared[Panel] | RDD[Panel]]]" = WeakKeyDictionary()


def _prepared(right: Matrix, measure: Measure) -> "Shared[Panel] | RDD[Panel]":
    """B as a broadcast or as panels, made once however many products use it."""
    made = _PREPARED.setdefault(right, {})
    key = measure.name if measure.has_norms else "dot"
    if key not in made:
        engine = right.rows.engine
        fits = right.nbytes <= engine.budget and not engine.force_grid
        made[key] = engine.broadcast(Panel.whole(right.whole(), measure)) if fits else _panels(right, measure)
    return made[key]


def _panels(right: Matrix, measure: Measure) -> "RDD[Panel]":
    axis, width = right.columns, right.columns.size
    # Every core holds a panel of its own, and several copies of it while it is made.
    count = min(len(axis), math.ceil(4 * right.nbytes / axis.engine.budget))
    panel_of = [index * count // len(axis) for index in range(len(axis))]
    sizes = np.bincount(panel_of, np.diff(axis.bounds)).astype(int)
    cells = right.T.blocks.rdd().mapPartitionsWithIndex(
        lambda i, blocks: [(panel_of[i], (i, b)) for b in blocks]
    )

    def make(span: range, parts: list[tuple[int, Any]]) -> Panel:
        return Panel.part(stack(in_order(parts)), span.start, width, measure)

    return axis.engine.axis_of(sizes).gather(cells, make).persist().rdd()
