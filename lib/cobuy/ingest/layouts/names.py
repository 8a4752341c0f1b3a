"""Column names: how they are compared, and how messages list them."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache

from cobuy.errors import CobuyError

Roles = dict[
    str, tuple[str, ...]
]  # the columns that hold each field. In a row, the first with a value counts.
FEATURE = "feature "  # the start of a role, before the feature's name
PERSON = ("user", "email", "anonymous_id")  # the roles that say whose a row is, the strongest first


@cache
def plain(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def leaf(name: str) -> str:
    return name.rpartition(".")[2]


def parent(name: str) -> str:
    return name.rpartition(".")[0]


def named(wanted: str, names: Sequence[str]) -> list[str]:
    """The columns of this name: spelled exactly so, or else in any case. A `*` stands for any text."""
    if exact := [name for name in names if name == wanted]:
        return exact
    pattern = "*".join(map(plain, wanted.split("*")))
    return [name for name in names if plain(name) and fnmatchcase(plain(name), pattern)]


def all_named(wanted: Iterable[str], names: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for each in wanted for name in named(each, names)))


def columns_of(roles: Roles) -> list[str]:
    return list(dict.fromkeys(name for names in roles.values() for name in names))


def require(where: str, wanted: str, names: Sequence[str], setting: str) -> str:
    if found := named(wanted, names):
        return found[0]
    raise CobuyError(
        f"{where} has no column {wanted}, which {setting} names. Its columns are {listed(names)}."
    )


def listed(names: Sequence[str], most: int = 30) -> str:
    shown = ", ".join(name[:200] for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown
