"""The item groups and the customer segments."""

import pyarrow as pa

from cobuy.query.answer import Answer, counted
from cobuy.query.snapshot import Out, Snapshot

_NOUNS = {"item_groups": "item group", "customer_segments": "customer segment"}


def show_groups(out: Out, limit: int = 10) -> Answer:
    """The largest of each."""
    shop = Snapshot(out)
    found = {name: groups_of(shop, name) for name in _NOUNS}
    counts = [
        counted(sum(map(bool, rows["group_id"].to_pylist())), _NOUNS[name]) for name, rows in found.items()
    ]
    note = f"Run {shop.run.run_id} has {' and '.join(counts)}."
    if not found["item_groups"].num_rows:
        note += " `cobuy analyze` finds them."
    return Answer({name: rows.slice(0, limit) for name, rows in found.items()}, [note])


def groups_of(shop: Snapshot, table: str) -> pa.Table:
    """One row per group, by falling size, and last the members of none."""
    return shop.select(
        f"""select cast(group_id as int) as group_id, count(*) as size, label from {table}
        group by group_id, label order by group_id = 0, group_id"""
    )
