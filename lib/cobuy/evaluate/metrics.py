"""Ranking metrics, per user and then summed, so that blocks of users add up. No Spark here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy import tables
from cobuy.engine import csr
from cobuy.engine.hashing import hash_fraction

NAMES = ("precision", "recall", "ndcg", "map", "hit_rate", "mrr")
BANDS = {"0 (cold)": 0, "1": 1, "2-4": 2, "5-19": 5, "20+": 20}  # by the shortest history in each
RESAMPLES = 200
_POISSON_CDF = np.cumsum(1 / np.cumprod([1.0, *range(1, 12)])) / np.e


def per_user(ranked: csr_array, hits: NDArray, relevant: NDArray, k: int) -> NDArray:
    """Users x NAMES. `hits` marks entries of `ranked`, and `relevant` counts each user's held-out items.

    NDCG is binary, with an ideal list min(k, relevant) long. Average precision is divided by `relevant`.
    """
    ranks, hits = csr.places(ranked) + 1, hits.astype(np.float64)
    found = csr.reduce_rows(ranked, hits)
    so_far = hits.cumsum() - csr.per_entry(ranked, found.cumsum() - found)
    ideal = np.cumsum(1 / np.log2(np.arange(k) + 2))[np.clip(relevant, 1, k) - 1]
    gain, precisions = (
        csr.reduce_rows(ranked, hits * each) for each in (1 / np.log2(ranks + 1), so_far / ranks)
    )
    return np.column_stack(
        [
            found / k,
            found / np.maximum(relevant, 1),
            gain / ideal,
            precisions / np.maximum(relevant, 1),
            found > 0,
            csr.reduce_rows(ranked, hits / ranks, np.maximum),
        ]
    )


@dataclass(frozen=True)
class Totals:
    """Sums over test users. Each row of sums starts with the count of users, and then follows NAMES."""

    by_band: NDArray
    squares: NDArray
    resampled: NDArray
    listings: csr_array  # one row: how often each item was listed
    filled: int

    @classmethod
    def of(
        cls,
        ranked: csr_array,
        held: csr_array,
        relevant: NDArray,
        k: int,
        lengths: NDArray | int = 0,
        hashes: NDArray | None = None,
        filled: NDArray | bool = False,
    ) -> "Totals":
        """Over the users with `relevant` items, of which `held` has those that lists can hold.

        Given the users' hashes, they are also resampled, by a Poisson bootstrap that needs no shuffle.
        """
        tested = relevant > 0
        is_listed = csr.per_entry(ranked, tested)
        ranked = csr.where(ranked, is_listed)
        values = per_user(ranked, csr.contains(held, csr.row_numbers(ranked), ranked.indices), relevant, k)[
            tested
        ]
        lengths = np.broadcast_to(lengths, len(tested))[tested]
        rows = np.column_stack([np.ones(len(values)), values])
        bands = np.searchsorted(list(BANDS.values()), lengths, "right") - 1
        resampled = np.zeros((RESAMPLES, rows.shape[1]))
        if hashes is not None:
            weights = np.searchsorted(
                _POISSON_CDF, hash_fraction(hashes[tested], np.arange(RESAMPLES)[:, None])
            )
            resampled = weights @ rows
        listings = csr_array(
            (np.ones(ranked.nnz), (0 * ranked.indices, ranked.indices)), (1, ranked.shape[1])
        )
        return cls(
            np.eye(len(BANDS))[bands].T @ rows,
            np.square(values).sum(axis=0),
            resampled,
            listings,
            int((is_listed & filled).sum()),
        )

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))

    @property
    def users(self) -> int:
        return int(self.by_band[:, 0].sum())

    @property
    def means(self) -> dict[str, float]:
        return dict(zip(NAMES, (self.by_band[:, 1:].sum(axis=0) / max(self.users, 1)).tolist(), strict=True))

    @property
    def standard_errors(self) -> dict[str, float]:
        variances = np.maximum(self.squares / max(self.users, 1) - np.square(list(self.means.values())), 0)
        return dict(zip(NAMES, np.sqrt(variances / max(self.users - 1, 1)).tolist(), strict=True))

    @property
    def intervals(self) -> dict[str, list[float]]:
        """The middle 95% of the bootstrap's means."""
        means = self.resampled[:, 1:] / np.maximum(self.resampled[:, :1], 1)
        return dict(zip(NAMES, np.percentile(means, [2.5, 97.5], axis=0).T.tolist(), strict=True))

    def health(self, users_per_item: NDArray, users: int) -> dict[str, float]:
        """Coverage of the catalog, novelty in bits, and the share of rows that came from popularity."""
        rows = max(int(self.listings.sum()), 1)
        surprise = -np.log2(np.maximum(users_per_item, 1) / max(users, 1))
        coverage = self.listings.nnz / self.listings.shape[1]
        return {
            "coverage": coverage,
            "novelty": float((self.listings @ surprise)[0]) / rows,
            "fallback_share": self.filled / rows,
        }


class Metric(NamedTuple):
    model: str
    metric: str
    k: int
    value: float
    standard_error: float | None


def rows_of(
    totals: Totals, model: str, k: int, prefix: str = "", more: Mapping[str, float] = {}
) -> list[Metric]:
    """None where no user was tested."""
    values, errors = totals.means | dict(more), totals.standard_errors
    return [
        Metric(model, prefix + name, k, value, errors.get(name))
        for name, value in values.items()
        if totals.users
    ]


def as_table(rows: Iterable[Metric], run_id: str) -> pa.Table:
    return pa.Table.from_pylist([{tables.RUN: run_id, **row._asdict()} for row in rows], tables.METRICS)
