"""The served lists that a republish can keep: where its rules only block more, those that hold nothing blocked."""

import hashlib
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cobuy.config import Settings
from cobuy.engine.blocks import Blocks
from cobuy.graph.graph import Graph
from cobuy.recommend.columns import labels
from cobuy.recommend.placement import MAIN, REORDERS, Placement
from cobuy.store.location import Location
from cobuy.store.staging import read_tables
from cobuy.tables import ITEM, RUN, USER

KEPT_FROM = 100_000  # users. For fewer, making every list again takes seconds.
_TERMS = "terms.parquet"
_TABLES = {MAIN: "recommendations", REORDERS: "reorders"}


@dataclass(frozen=True)
class Kept:
    folder: Location  # of the served lists
    keys: Blocks[pa.Array]
    is_stale: Blocks[NDArray]  # whether a user's lists must be made again

    @classmethod
    def of(
        cls, folder: Location, graph: Graph, placements: Mapping[str, Placement], settings: Settings
    ) -> "Kept | None":
        """None if the rules allow or boost anything new, or shape the lists in another way."""
        if graph.users.size < KEPT_FROM or not (folder / _TERMS).exists():
            return None
        then, now = (folder / _TERMS).read_parquet(), _terms(placements, settings)
        if then.column_names != now.column_names:
            return None
        blocked = dict[str, NDArray]()
        for (name, placement), column in zip(placements.items(), then.columns, strict=True):
            before, after = column.to_numpy(), placement.rules.multipliers
            if placement.max_share < 1 or ((after != before) & (after > 0)).any():
                return None
            table = _TABLES.get(name, "placements")
            blocked[table] = blocked.get(table, False) | (after != before)

        def holders(rows: pa.Table, keys: pa.Array, items: pa.Array) -> NDArray:
            users = rows[USER].filter(pc.is_in(rows[ITEM], items))
            return np.asarray(pc.is_in(keys, pc.unique(users)))

        stale = [
            read_tables(graph.users, folder / table).map(
                holders, graph.user_keys, graph.users.each(graph.item_keys.filter(items))
            )
            for table, items in blocked.items()
        ]
        return cls(
            folder, graph.user_keys, stale[0].map(lambda *each: np.any(each, axis=0), *stale[1:]).persist()
        )

    def merged(self, name: str, fresh: Blocks[pa.Table], run_id: str) -> Blocks[pa.Table]:
        """The stale users' rows from `fresh`, and the others' from the served table of that name."""
        served = read_tables(fresh.axis, self.folder / name)
        return fresh.map(partial(_merged, run_id=run_id), served, self.keys, self.is_stale)


def save_terms(folder: Location, placements: Mapping[str, Placement], settings: Settings) -> None:
    (folder / _TERMS).write_parquet(_terms(placements, settings))


def _terms(placements: Mapping[str, Placement], settings: Settings) -> pa.Table:
    """Each placement's multipliers, named with a digest of all else that shapes the lists."""
    shapes = [
        (
            name,
            each.k,
            each.max_share,
            each.reserves,
            each.rules.caps,
            each.rules.variety,
            each.rules.excluded_kinds,
            each.rules.repeatable,
        )
        for name, each in placements.items()
    ]
    digest = hashlib.sha256(pickle.dumps((settings.recommend.model_dump_json(), shapes))).hexdigest()
    return pa.table({f"{name} {digest}": each.rules.multipliers for name, each in placements.items()})


def _merged(fresh: pa.Table, served: pa.Table, keys: pa.Array, is_stale: NDArray, run_id: str) -> pa.Table:
    def chosen(rows: pa.Table, users: NDArray) -> pa.Table:
        return rows.filter(pc.is_in(rows[USER], keys.filter(users))).drop_columns(RUN)

    kept = chosen(served, ~is_stale)
    both = pa.concat_tables([kept, chosen(fresh, is_stale).cast(kept.schema)])
    in_order = both.take(pc.sort_indices(pc.index_in(both[USER], keys)))
    return in_order.append_column(RUN, labels(np.zeros(len(both)), [run_id]))
