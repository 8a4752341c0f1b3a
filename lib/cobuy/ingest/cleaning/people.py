"""Whose each row is: its customer id, email and anonymous id, without the placeholders for guests."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cobuy.ingest.cleaning.values import as_text, flags, plain_numbers, without
from cobuy.ingest.layouts.names import PERSON
from cobuy.store.erased import Erased


def _spellings(words: str) -> list[str]:
    return [spelled for word in words.split() for spelled in (word, word.upper(), word.title())]


_GUESTS = [*_spellings("guest anonymous unknown undefined (none)"), "00000000-0000-0000-0000-000000000000"]
_BLANKS = [*_spellings("null none nan n/a #n/a"), "NaN", "-", "-1", "-1.0"]
_ZEROS = ["0", "0.0"]


@dataclass(frozen=True)
class Suspect:
    """How a user id that may be a placeholder compares with the others, in the batches that have it."""

    visits: int  # its orders, or without those its rows
    rival_visits: int  # those of the busiest other user
    has_orders: bool
    has_many_emails: bool
    is_apart: bool  # there are orders, and the other users are not numbered from 0

    def __add__(self, other: "Suspect") -> "Suspect":
        return Suspect(
            self.visits + other.visits,
            self.rival_visits + other.rival_visits,
            self.has_orders or other.has_orders,
            self.has_many_emails or other.has_many_emails,
            self.is_apart and other.is_apart,
        )

    @property
    def is_placeholder(self) -> bool:
        # Without orders its rows would be lost, so that takes more.
        is_busiest = self.visits > max(4, self.rival_visits * (3 if self.has_orders else 10))
        is_odd = is_busiest or (self.is_apart and self.visits > 1)
        return self.has_many_emails or (is_odd and self.rival_visits > 0)


@dataclass(frozen=True)
class People:
    customer: pa.Array
    email: pa.Array  # as written
    anonymous: pa.Array
    is_placeholder: np.ndarray

    @classmethod
    def of(cls, columns: Mapping[str, pa.Array], guests: Collection[str], is_complete: bool) -> "People":
        """Unless the list of `guests` is complete, the usual words for a guest count too."""
        size = len(columns["item"])
        if not is_complete:
            # Where a row has nothing else to go by, `null` may be somebody's name.
            has_more = len(columns.keys() & {*PERSON, "basket"}) > 1
            guests = [*guests, *_GUESTS, *(_BLANKS if has_more else ())]
        nothing, placeholders = pa.nulls(size, pa.string()), pa.array(list(guests), pa.string())
        given = [as_text(columns[role]) if role in columns else nothing for role in PERSON]
        marks = [pc.is_in(ids, placeholders) for ids in given]
        customer, email, anonymous = map(without, given, marks)
        return cls(customer, email, anonymous, np.any(list(map(flags, marks)), axis=0))

    def stored(self, erased: Erased) -> tuple[list[pa.Array], np.ndarray]:
        """The columns user_id, email and anonymous_id, and which rows are an erased user's."""
        email, anonymous = pc.utf8_lower(self.email), self.anonymous
        user = pc.coalesce(self.customer, email, anonymous)
        if not erased:
            return [user, email, anonymous], np.zeros(len(user), bool)
        # Another customer keeps their rows on a device that an erased user had too.
        is_erased = flags(erased.matches(user)) | flags(erased.matches(self.email))
        if pc.all(pc.ascii_is_decimal(self.customer)).as_py():  # they may have been erased as 17850.0
            is_erased |= flags(erased.matches(pc.binary_join_element_wise(self.customer, ".0", "")))
        return [user, email, without(anonymous, erased.matches(anonymous))], is_erased

    def suspects(self, basket: pa.Array) -> dict[str, Suspect]:
        is_suspect = pc.is_in(self.customer, pa.array([*_ZEROS, *_BLANKS]))
        if not is_suspect.true_count:
            return {}
        has_orders = basket.null_count < len(basket)
        rows = pa.table({"user": self.customer, "basket": basket})
        if has_orders:
            rows = rows.drop_null().group_by(rows.column_names, use_threads=False).aggregate([])
        users, visits = pc.value_counts(rows["user"].drop_null()).flatten()
        own = self.customer.filter(is_suspect).unique()
        is_other = pc.invert(pc.is_in(users, own))
        rival = pc.max(visits.filter(is_other)).as_py() or 0
        is_apart = has_orders and _is_apart(users.filter(is_other))
        counts = visits.take(pc.index_in(own, users)).fill_null(0).to_pylist()
        return {
            user: Suspect(count, rival, has_orders, self._emails_of(user) > 1, is_apart)
            for user, count in zip(own.to_pylist(), counts, strict=True)
        }

    def _emails_of(self, user: str) -> int:
        emails = pc.utf8_lower(self.email.filter(pc.equal(self.customer, user)))
        return int(pc.count_distinct(emails).as_py())


def _is_apart(users: pa.Array) -> bool:
    """Whether these ids are no numbers, or begin far above 0 for how densely they lie."""
    numbers = plain_numbers(users).drop_null().to_numpy()
    if 2 * len(numbers) < len(users):
        return True
    return len(numbers) > 2 and bool(numbers.min() > 10 * np.ptp(numbers) / (len(numbers) - 1))
