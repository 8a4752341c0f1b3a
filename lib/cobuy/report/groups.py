"""The item groups or customer segments that are large enough to show."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from cobuy.query.groups import groups_of
from cobuy.query.snapshot import Snapshot

# A group is large if it is among this many, or has this share of the members.
_LARGEST, _SHARE = 20, 0.01


@dataclass(frozen=True)
class Groups:
    large: list[dict[str, Any]]  # group_id, size, label and a short name, by falling size
    small: list[int]  # the sizes of the others
    ungrouped: int

    @classmethod
    def of(cls, shop: Snapshot, table: str) -> "Groups":
        rows = groups_of(shop, table).to_pylist()
        least = _SHARE * sum(row["size"] for row in rows)
        groups = [row for row in rows if row["group_id"]]
        count = max(_LARGEST, sum(row["size"] >= least for row in groups))
        ungrouped = sum(row["size"] for row in rows if not row["group_id"])
        return cls(_named(groups[:count]), [row["size"] for row in groups[count:]], ungrouped)

    @property
    def are_known(self) -> bool:
        return bool(self.large or self.ungrouped)


def _named(groups: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A label's first part is name enough, unless another label starts with the same."""
    starts = [re.split(": |; ", group["label"])[0] for group in groups]
    uses = Counter(starts)
    return [
        group | {"name": start if uses[start] == 1 else group["label"]}
        for group, start in zip(groups, starts, strict=True)
    ]
