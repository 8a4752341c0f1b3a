"""What the settings, the layouts and the usual names say of a file's columns, before any row is read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cobuy.config.inputs import Catalog, Columns, InputSettings
from cobuy.errors import CobuyError
from cobuy.ingest.layouts import usual
from cobuy.ingest.layouts.layout import Layout, known_layouts, own_layout
from cobuy.ingest.layouts.names import PERSON, Roles, all_named, columns_of, leaf, listed, named, plain

OFF = "none"
# An own layout that names one of these, in a file without it, has a typing error.
_ESSENTIAL = ("user", "item", "event", "timestamp", "basket", "status")


@dataclass(frozen=True)
class Vocabulary:
    """What to look for among a file's columns, and the sections of the settings that say more."""

    kind: str
    usual: Mapping[str, Sequence[str]]
    given: Roles  # by the settings. A role that they turn off has no column.
    section: str
    format_section: str
    layout: str | None
    features: Sequence[str] | None = None
    _layouts: dict[tuple[str, ...], Layout] = field(default_factory=dict)

    @classmethod
    def of_log(cls, settings: InputSettings) -> "Vocabulary":
        given, features = _given(settings.columns, usual.LOG), settings.columns.features
        return cls("log", usual.LOG, given, "columns", "input", settings.input.layout, features)

    @classmethod
    def of_catalog(cls, settings: InputSettings) -> "Vocabulary":
        given = _given(settings.catalog, usual.CATALOG)
        return cls("catalog", usual.CATALOG, given, "catalog", "catalog", settings.catalog.layout)

    @property
    def is_log(self) -> bool:
        return self.kind == "log"

    def layout_of(self, names: Sequence[str]) -> Layout:
        if (key := tuple(names)) not in self._layouts:  # a folder may hold thousands of files with one header
            fitting = (each for each in self._choices if not each.recognize or each.fits(names))
            self._layouts[key] = next(fitting, Layout())
        return self._layouts[key]

    @cached_property
    def _choices(self) -> list[Layout]:
        known = {name: layout for name, layout in known_layouts().items() if layout.kind == self.kind}
        if self.layout is None:
            return list(known.values())
        if self.layout == OFF:
            return []
        if self.layout in known:
            return [known[self.layout].model_copy(update={"recognize": ()})]
        if (own := own_layout(self.layout)).kind != self.kind:
            raise CobuyError(f'{self.format_section}.layout needs a layout with kind = "{self.kind}".')
        return [own, *known.values()]

    def stated(self, names: Sequence[str], layout: Layout) -> Roles:
        """The roles that the settings or the layout give to columns that are here, or turn off."""
        given = {role: _found(wanted, names) for role, wanted in self.given.items()}
        free = [name for name in names if name not in columns_of({r: given.get(r, ()) for r in PERSON})]
        found = {role: all_named(wanted, free) for role, wanted in layout.columns.items()}
        return {role: each for role, each in found.items() if each or not layout.columns[role]} | given

    def tiers(self, role: str, names: Sequence[str], layout: Layout) -> list[list[str]]:
        """The columns with a usual name for the role, the most specific first. Nested fields come last."""
        # A known export nests much that is not about the item, such as a page's title.
        depths = (str, leaf) if role == "item" or not layout.name else (str,)
        tiers: list[list[str]] = []
        for depth in depths:
            for tier in self.usual[role]:
                pattern, seen = "|".join(tier.split()), {name for each in tiers for name in each}
                tiers.append([n for n in names if n not in seen and re.fullmatch(pattern, plain(depth(n)))])
        return [tier for tier in tiers if tier]

    def likely(self, roles: Sequence[str], names: Sequence[str]) -> list[str]:
        """The columns that may hold any of these roles."""
        layout = self.layout_of(names)
        stated = self.stated(names, layout)
        return [
            name
            for role in roles
            for tier in ([stated[role]] if role in stated else self.tiers(role, names, layout))
            for name in tier
        ]

    def recognized(self, names: Sequence[str]) -> int:
        """How many of `required` these names meet."""
        return sum(bool(self.likely(roles, names)) for roles in self.required)

    @property
    def required(self) -> list[tuple[str, ...]]:
        """A file needs a column for some role of each of these."""
        return [("item",), (*PERSON, "basket")] if self.is_log else [("item",)]

    def is_satisfied(self, names: Sequence[str]) -> bool:
        """Whether there is no need to look further for fields."""
        needs = [("item",), PERSON] if self.is_log else self.required
        return all(self.likely(roles, names) for roles in needs) and not self.lacking(names)

    def lacking(self, names: Sequence[str], layout: Layout | None = None) -> Roles:
        """What the settings or the user's own layout name, and these names lack."""
        layout = layout or self.layout_of(names)
        is_own = layout.name not in {each.name for each in known_layouts().values()}
        asked = {role: each for role, each in layout.columns.items() if is_own and role in _ESSENTIAL}
        return {role: each for role, each in (asked | self.given).items() if each and not _found(each, names)}

    def missing(self, where: str, role: str, names: Sequence[str], wanted: Sequence[str] = ()) -> CobuyError:
        what = f"column {' or '.join(wanted)}" if wanted else f"{role} column"
        message = f"{where} has no {what}. Its columns are {listed(names)}. "
        message += f"Name one with --set {self.section}.{role}=NAME."
        if any(name.strip().isdigit() for name in names):
            example = "user,item,..." if self.is_log else "item,title,..."
            message += f" If it has no header row, name all with --set {self.format_section}.header={example}"
        return CobuyError(message)

    def doubt(self, where: str, role: str, candidates: Sequence[str]) -> CobuyError:
        if twice := [name for name in candidates if candidates.count(name) > 1]:
            return CobuyError(f"{where} has two columns named {twice[0]}. Rename or remove one.")
        is_optional = role != "item" and (role != "user" or len(candidates) == 1)
        values = [f"'{name}'" if re.search(r"[^\w.-]", name) else name for name in candidates]
        offers = (f"--set {self.section}.{role}={value}" for value in values + [OFF] * is_optional)
        count = "more than one possible" if len(candidates) > 1 else "a possible"
        return CobuyError(
            f"{where} has {count} {role} column: {' and '.join(candidates)}. Choose with {' or '.join(offers)}."
        )


def _given(section: Columns | Catalog, roles: Mapping[str, object]) -> Roles:
    values = section.model_dump(include=set(roles), exclude_none=True)
    return {
        role: () if value in (OFF, "") else (value,) if isinstance(value, str) else tuple(value)
        for role, value in values.items()
    }


def _found(wanted: Sequence[str], names: Sequence[str]) -> tuple[str, ...]:
    """A map's keys are not among the names, so any key of one will do."""
    maps = tuple(name[:-1] for name in names if name.endswith(".*"))
    return tuple(
        name for each in wanted for name in ([each] if each.startswith(maps) else named(each, names))
    )
