"""Which of a log's columns holds what: by the settings, its layout, the usual names, and then its rows."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cobuy.ingest.layouts import evidence, usual
from cobuy.ingest.layouts.evidence import Sample, Values
from cobuy.ingest.layouts.layout import Inherit, Layout
from cobuy.ingest.layouts.names import (
    FEATURE,
    PERSON,
    Roles,
    all_named,
    columns_of,
    leaf,
    named,
    parent,
    plain,
    require,
)
from cobuy.ingest.layouts.vocabulary import Vocabulary

_OF_ALL_COLUMNS = ("anonymous_id", "status", "canceled", "returned")  # two such are no choice
_OF_LINES = ("item", "quantity", "title", "price")
_OF_ANY_COLUMN = ("title", "price", "line")  # too slight a matter to stop for


@dataclass
class Columns:
    """The choice for one header. The sample is read only if the names leave a doubt or a column unused."""

    where: str
    names: Sequence[str]
    layout: Layout
    vocabulary: Vocabulary
    read_sample: Callable[[], Sample] = dict
    roles: Roles = field(default_factory=dict)  # one that is settled as having no column is empty

    def choose(self, partitions: Sequence[str] = ()) -> tuple[Roles, Layout]:
        """Each role's columns. A folder's partition columns serve only where the file has no match."""
        vocabulary, everything = self.vocabulary, [*self.names, *partitions]
        for role, wanted in vocabulary.lacking(everything, self.layout).items():
            raise vocabulary.missing(self.where, role, self.names, wanted)
        self.roles = vocabulary.stated(everything, self.layout)
        for names in self.roles.values():
            if twice := [name for name in names if self.names.count(name) > 1]:
                raise vocabulary.doubt(self.where, "", twice[:1] * 2)
        self._by_names(self.names)
        if "timestamp" not in self.roles:
            self._find_time(partitions)
        self._by_names(partitions)
        self._require_item_and_user()
        self._find_order_and_status()
        roles = {role: self.roles[role] for role in (*vocabulary.usual, *self.roles) if self.roles.get(role)}
        return roles | self._date() | self._features(), self._with_inheritance()

    def extend(self, roles: Roles, new: Sequence[str]) -> Roles:
        """The roles of a JSON file, in which `new` fields have appeared since they were chosen."""
        self.roles = roles | self.vocabulary.stated(self.names, self.layout)
        self._by_names(new)
        return {role: names for role, names in (roles | self.roles).items() if names} | self._features()

    @cached_property
    def _sample(self) -> Sample:
        return self.read_sample()

    @cached_property
    def _blank(self) -> Values:
        return [None] * max(map(len, self._sample.values()), default=0)

    def _values(self, name: str) -> Values:
        return self._sample.get(name, self._blank)

    def _of(self, *roles: str) -> Values:
        """Each row's first value among the roles' columns."""
        columns = [self._values(name) for role in roles for name in self.roles.get(role, ())]
        return [next(filter(None, row), None) for row in zip(self._blank, *columns, strict=True)]

    def _free(self, names: Sequence[str]) -> list[str]:
        taken = columns_of(self.roles)
        return [name for name in names if name and name not in taken]

    def _unused(self) -> Sample:
        return {name: self._values(name) for name in self._free(self.names)}

    def _by_names(self, names: Sequence[str]) -> None:
        # The order and the email are the evidence for the item and the user.
        for role in dict.fromkeys(("basket", "email", *self.vocabulary.usual)):
            if role not in self.roles and (
                tiers := self.vocabulary.tiers(role, self._free(names), self.layout)
            ):
                self.roles[role] = self._pick(role, tiers)

    def _pick(self, role: str, tiers: list[list[str]]) -> tuple[str, ...]:
        candidates = [name for tier in tiers for name in tier]
        if role in _OF_LINES and (places := self._in_several_places(candidates)):
            return places
        if role in _OF_ANY_COLUMN:
            return (candidates[0],)
        if len(set(tiers[0])) < len(tiers[0]):
            raise self.vocabulary.doubt(self.where, role, tiers[0])
        if role == "email":  # or a customer's consent to get any
            return tuple(name for name in tiers[0] if not evidence.are_flags(self._values(name)))
        if role in _OF_ALL_COLUMNS:
            return tuple(tiers[0])
        ruled_out = [name for name in candidates if self._is_ruled_out(role, name, candidates)]
        if ruled_out == candidates and role == "user" and self.roles.get("email"):
            return ()
        left = [name for name in candidates if name not in ruled_out] or candidates
        best = [name for name in next(tier for tier in tiers if left[0] in tier) if name in left]
        if len(best) > 1 and len(best := self._untied(role, best)) > 1:
            raise self.vocabulary.doubt(self.where, role, left if role in ("item", "user") else best)
        return (best[0],)

    def _in_several_places(self, candidates: Sequence[str]) -> tuple[str, ...]:
        """One field at several depths, as where a view has a `sku` and an order has `lines.sku`."""
        alike = tuple(name for name in candidates if leaf(name) == leaf(candidates[0]))
        is_split = len(set(alike)) > 1 and evidence.exclude_each_other(list(map(self._values, alike)))
        return alike if is_split else ()

    def _untied(self, role: str, names: list[str]) -> list[str]:
        values = {name: self._values(name) for name in names if any(self._values(name))}
        if role != "basket" or not values:
            return list(values) or names
        if evidence.group_alike(list(values.values())):
            return [min(values, key=lambda name: values[name].count(None))]
        return [
            name for name in values if not evidence.is_new_each_time(values[name], values.values())
        ] or names

    def _is_ruled_out(self, role: str, name: str, candidates: Sequence[str]) -> bool:
        others = [other for other in candidates if other != name]
        if role in ("item", "timestamp") and others and not any(self._values(name)):
            return True
        if role == "timestamp":  # a date beside its time of day
            return plain(name).endswith("date") and plain(name)[:-4] + "time" in map(plain, others)
        if role == "user" and (rivals := [*others, *self.roles.get("email", ())]):
            orders = self._of("basket") if self.roles.get("basket") else None
            return evidence.is_new_each_time(self._values(name), map(self._values, rivals), orders)
        if role == "item" and others:
            is_line_id = evidence.is_new_each_time(self._values(name), map(self._values, others))
            return is_line_id or evidence.counts_lines(self._values(name), self._of("basket"))
        return False

    def _find_time(self, partitions: Sequence[str]) -> None:
        sure, possible = (
            evidence.time_columns(self._unused(), self._of("item")) if self._unused() else ([], [])
        )
        if len(sure) == 1:
            self.roles["timestamp"] = (sure[0],)
        elif sure or (possible and not self.vocabulary.tiers("timestamp", partitions, self.layout)):
            self._require_item_and_user()  # that would be the first thing to say
            raise self.vocabulary.doubt(self.where, "timestamp", sure + possible)

    def _require_item_and_user(self) -> None:
        """Orders may all be guests', unless a column looks like their customers."""
        basket = self.roles.get("basket")
        has_orders = basket and (
            "basket" in self.vocabulary.given or plain(basket[0]) not in usual.SESSION.split()
        )
        has_person = any(map(self.roles.get, PERSON))
        if not (has_person or has_orders):
            raise self.vocabulary.missing(self.where, "user", self.names)
        if not self.roles.get("item"):
            raise self.vocabulary.missing(self.where, "item", self.names)
        is_open = not (has_person or self.layout.name or "user" in self.roles)
        if is_open and (possible := evidence.customer_columns(self._unused(), self._of("basket"))):
            raise self.vocabulary.doubt(self.where, "user", possible)

    def _find_order_and_status(self) -> None:
        if self.layout.name:
            return
        if self._has_line_ids_for_orders():
            del self.roles["basket"]
        if not self._free(self.names):
            return
        if "status" not in self.vocabulary.given:
            self.roles["status"] = (*self.roles.get("status", ()), *evidence.status_columns(self._unused()))
        if "basket" not in self.roles and self.roles.get("timestamp"):
            found = evidence.order_columns(self._unused(), self._of(*PERSON), self._of("timestamp"))
            self.roles["basket"] = tuple(found[:1])  # all of them group the lines alike

    def _has_line_ids_for_orders(self) -> bool:
        """A loose name such as `sale_id` may number the lines, and would put each in a basket of its own."""
        basket = self.roles.get("basket")
        if (
            not basket
            or "basket" in self.vocabulary.given
            or not re.fullmatch(usual.LOOSE_ORDER, plain(basket[0]))
        ):
            return False
        users, times = self._of(*PERSON), self._of("timestamp")
        visits = [f"{user} {time}" if time else None for user, time in zip(users, times, strict=True)]
        return all(users) and evidence.is_new_each_time(self._of("basket"), [visits])

    def _with_inheritance(self) -> Layout:
        """Many exports of orders give an order's own fields on its first line alone."""
        if self.layout.inherit or self.roles.get("event") or not self.roles.get("basket"):
            return self.layout
        own = columns_of({role: self.roles.get(role, ()) for role in (*PERSON, "timestamp", "status")})
        orders = self._of("basket")
        if not any(evidence.is_on_first_lines(self._values(name), orders) for name in own):
            return self.layout
        inherit = Inherit(by=self.roles["basket"], columns=(*own, *self.roles.get("canceled", ())))
        return self.layout.model_copy(update={"inherit": inherit})

    def _date(self) -> Roles:
        """A date and its time of day, where they are apart. Either may have been taken for the time."""
        [taken, *_], free = self.roles.get("timestamp") or [""], self._free(self.names)
        stem, kind = plain(taken)[:-4], plain(taken)[-4:]
        if kind == "time" and (dates := named(stem + "date", free)):
            return {"date": (dates[0],)}
        clocks = (
            named(stem + "time", free) if kind == "date" and "timestamp" not in self.vocabulary.given else []
        )
        if clocks and evidence.are_clock_times(self._values(clocks[0])):
            return {"timestamp": (clocks[0],), "date": (taken,)}
        return {}

    def _features(self) -> Roles:
        if self.vocabulary.features is not None:
            names = [
                require(self.where, name, self.names, "columns.features") for name in self.vocabulary.features
            ]
        elif self.layout.features is not None:
            names = list(all_named(self.layout.features, self.names))
        else:  # device.category describes no item, though items.category does
            places = set(map(parent, self.roles["item"]))
            beside = (name for name in self.names if parent(name) in places)
            taken = columns_of(
                {role: each for role, each in self.roles.items() if not role.startswith(FEATURE)}
            )
            names = [n for n in beside if n not in taken and re.fullmatch(usual.LOG_FEATURE, plain(leaf(n)))]
        return {FEATURE + leaf(name): tuple(n for n in names if leaf(n) == leaf(name)) for name in names}
