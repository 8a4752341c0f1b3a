"""The events of one range of users, as arrays. No Spark here."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cobuy import tables
from cobuy.graph import kinds
from cobuy.graph.timeline import NO_TIME

GUEST = NO_BASKET = -1


@dataclass(frozen=True)
class Events:
    users: pa.Array  # their ids, ascending
    user: NDArray  # a place in `users`, or GUEST
    item: NDArray  # a place among the log's products
    kind: NDArray
    time: NDArray
    basket: NDArray
    quantity: NDArray
    rating: NDArray  # NaN where there is none
    is_test: NDArray

    @classmethod
    def of(cls, table: pa.Table) -> "Events":
        """From rows that `encode` made."""
        owners = table[tables.USER].combine_chunks().dictionary_encode()
        ranks = pc.rank(owners.dictionary).cast(pa.int32()).take(owners.indices).fill_null(0).to_numpy()
        baskets = table[tables.BASKET].combine_chunks().dictionary_encode().indices.fill_null(NO_BASKET)
        arrays = {
            name: table[name].to_numpy() for name in ("item", "kind", "time", "quantity", "rating", "is_test")
        }
        return cls(owners.dictionary.sort(), ranks - 1, basket=baskets.to_numpy(), **arrays)

    def where(self, keep: NDArray) -> "Events":
        return (
            self
            if keep.all()
            else replace(self, **{f.name: getattr(self, f.name)[keep] for f in fields(self)[1:]})
        )

    @property
    def pair(self) -> NDArray:
        """One number per user and item, which sorts by user and then item."""
        return self.user.astype(np.int64) << 31 | self.item


def times_of(table: pa.Table) -> NDArray:
    return table[tables.TIME].cast(pa.int64()).fill_null(NO_TIME).to_numpy()


def owners_of(table: pa.Table) -> pa.Array:
    """What keeps rows together: their user, or a guest's basket."""
    return pc.coalesce(table[tables.USER], table[tables.BASKET], "").combine_chunks()


def encode(table: pa.Table, items: NDArray, times: NDArray, is_test: bool) -> pa.Table:
    """Rows of the `events` table, with numbers in place of all text but the user and the basket."""
    codes = pc.index_in(table[tables.EVENT], pa.array(kinds.OF_EVENT)).fill_null(len(kinds.OF_EVENT))
    kind = np.array([*kinds.OF_EVENT.values(), kinds.TOUCH], np.uint8)[codes.to_numpy()]
    size = pc.abs(table[tables.QUANTITY]).fill_null(1).to_numpy()
    return pa.table(
        {
            tables.USER: table[tables.USER],
            tables.BASKET: table[tables.BASKET],
            "item": items.astype(np.int32),
            "kind": kind,
            "time": times,
            "quantity": np.where(kind == kinds.RETURN, -size, size),
            "rating": table[tables.RATING].fill_null(np.nan).to_numpy().astype(np.float32),
            "is_test": np.full(table.num_rows, is_test),
        }
    )
