"""One batch of a log's rows: each as an event, and what may be wrong with it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cobuy import tables
from cobuy.config.inputs import Input
from cobuy.errors import CobuyError
from cobuy.ingest.catalog.described import describes
from cobuy.ingest.cleaning import orders
from cobuy.ingest.cleaning import report as why
from cobuy.ingest.cleaning.people import People
from cobuy.ingest.cleaning.report import Report
from cobuy.ingest.cleaning.shapes import column, one_row_per_item
from cobuy.ingest.cleaning.times import UTC, Times, as_times
from cobuy.ingest.cleaning.values import (
    NO_TEXT,
    as_amounts,
    as_numbers,
    as_text,
    first_present,
    flags,
    without,
)
from cobuy.ingest.layouts.kinds import kind_of, needs_item
from cobuy.ingest.layouts.names import PERSON
from cobuy.ingest.layouts.statuses import CANCELED, FAILED
from cobuy.ingest.readers.source import Rows, Source
from cobuy.store.erased import Erased
from cobuy.tables import IDENTIFY, PURCHASE, RETURN

UNMATCHED = " unmatched"  # a column of joined rows, with a value where the other file lacks the line's order
_MAX_ID_BYTES = 1024
_MAX_EVENT_TYPES = 1000


class Batch:
    def __init__(self, source: Source, rows: Rows, settings: Input, erased: Erased) -> None:
        self.source, self.rows, self.settings, self.erased = source, rows, settings, erased
        self.table, self._places = one_row_per_item(rows.table, rows.roles["item"])
        self._columns = {role: first_present(list(self._sources(role).values())) for role in rows.roles}
        self._never, self.report = np.zeros(len(self.table), bool), Report(roles=rows.roles)

        self._item, self._basket = self._text("item"), self._text("basket")
        guests = [
            *settings.guest_ids,
            *(() if settings.guest_ids else (*source.layout.guests, *source.guests)),
        ]
        self._people = People.of(self._columns, guests, is_complete=bool(settings.guest_ids))
        self._ids, self.is_erased = self._people.stored(erased)
        self._quantity, self._bad_quantity = self._numbers("quantity")
        self._rating, self._bad_rating = self._numbers("rating")
        self._times = self._read_times()
        self._event, self._is_other = self._read_kinds()
        self._is_purchase = flags(pc.equal(self._event, PURCHASE))
        self._has_failed, self.is_canceled, self.returned_units = self._read_outcomes()
        self._is_refund, self._is_link = self._without_item()
        self.events = self._as_events()
        if not settings.guest_ids:
            self.report.suspects = self._people.suspects(self._basket)

    def faults(self) -> dict[str, np.ndarray]:
        """The rows that have each fault. A row is rejected for its first."""
        lacks_item = flags(self._item.is_null()) & ~self._is_refund & ~self._is_link
        is_trade = self._is_purchase | flags(pc.equal(self._event, RETURN))
        longest = pc.max_element_wise(
            *(pc.binary_length(ids) for ids in (*self._ids, self._item, self._basket))
        )
        is_unmatched = flags(self.table[UNMATCHED].is_valid()) if self.source.parts else self._never
        return {
            why.HEADER: self._repeats_header(),
            why.PART: flags(self._text("part_of").is_valid()),
            why.NO_ORDER: is_unmatched,
            why.FAILED_ORDER: self._has_failed,
            why.NOTHING_BOUGHT: is_trade & flags(pc.equal(self._quantity, 0)) & ~self._is_refund,
            why.OTHER_EVENT: lacks_item & self._is_other,
            why.NO_ITEM: lacks_item,
            why.NO_USER: flags(self._ids[0].is_null()) & flags(self._basket.is_null()),
            why.LONG_ID: flags(pc.greater(longest, _MAX_ID_BYTES)),
            why.NO_EVENT: flags(self._event.is_null()),
            why.BAD_TIME: self._times.bad,
            why.BAD_QUANTITY: self._bad_quantity,
            why.BAD_RATING: self._bad_rating,
        }

    @property
    def may_lack_user(self) -> np.ndarray:
        """Guests, and visitors who refuse cookies, leave rows without a user in a sound export."""
        return self._people.is_placeholder | ~flags(pc.is_in(self._event, pa.array([PURCHASE, RETURN, None])))

    def is_loss(self, rejected: np.ndarray, reasons: np.ndarray) -> np.ndarray:
        """Which rejected rows should have been events."""
        is_itemless_purchase = (reasons == why.OTHER_EVENT) & self._is_purchase[rejected]
        return ~np.isin(reasons, why.HARMLESS) | is_itemless_purchase

    def raw(self, rows: np.ndarray) -> pa.Table:
        """These rows as the file has them."""
        table = self.table.filter(rows)
        return table.drop_columns(UNMATCHED) if self.source.parts else table

    def descriptions(self) -> dict[str, pa.Array]:
        """What the rows say of their items, by role."""
        said = {role: values for role, values in self._columns.items() if describes(role)}
        if "price" in said:
            prices = as_amounts(said["price"], self.settings.decimal, self.source.separator)
            said["price"] = without(prices, pc.less_equal(prices, 0))
        return said

    def _sources(self, role: str) -> dict[str, pa.Array]:
        return {name: column(self.table, name) for name in self.rows.roles.get(role, ())}

    def _text(self, role: str) -> pa.Array:
        return (
            as_text(self._columns[role]) if role in self._columns else pa.nulls(len(self.table), pa.string())
        )

    def _numbers(self, role: str) -> tuple[pa.Array, np.ndarray]:
        if role not in self._columns:
            return pa.nulls(len(self.table), pa.float64()), self._never
        return as_numbers(self._columns[role], self.settings.decimal, self.source.separator)

    def _read_times(self) -> Times:
        if "timestamp" not in self._columns:
            return Times(pa.nulls(len(self.table), UTC), self._never, {})
        time = _with_date(self._columns["timestamp"], self._columns.get("date"))
        times = as_times(time, self.settings, self.source.day_first)
        self.report.orders = times.orders
        return times

    def _read_kinds(self) -> tuple[pa.Array, np.ndarray]:
        """Each row's event type, and whether it is one that need not be about an item."""
        if "event" not in self._columns:
            return pa.repeat(PURCHASE, len(self.table)), self._never
        coded = self._columns["event"].cast(pa.string()).dictionary_encode()
        if len(coded.dictionary) > _MAX_EVENT_TYPES:
            raise CobuyError(
                f"{self.rows.roles['event'][0]} has over {_MAX_EVENT_TYPES:,} different values, so it cannot hold "
                "event types. Choose with --set columns.event=NAME, or --set columns.event=none."
            )
        layout, names = self.source.layout, as_text(coded.dictionary).to_pylist()
        given = layout.events | self.settings.events
        self.report.meanings = {name: kind_of(name, given) for name in names if name}
        kinds = pa.array(map(self.report.meanings.get, names), pa.string()).take(coded.indices)
        others = [
            bool(name) and (name in layout.without_items or not needs_item(name, given)) for name in names
        ]
        if "rating" in self._columns:
            kinds = pc.coalesce(kinds, pc.if_else(self._rating.is_valid(), PURCHASE, NO_TEXT))
        return kinds, flags(pa.array(others, pa.bool_()).take(coded.indices))

    def _read_outcomes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which purchases failed, which were canceled or refunded, and how many units of each came back."""
        given = self.source.layout.statuses | self.settings.statuses
        is_sale = self._is_purchase & ~flags(pc.less_equal(self._quantity, 0))
        found, self.report.statuses = orders.outcomes(self._sources("status"), given, is_sale)
        for marks in self._sources("canceled").values():
            found[CANCELED] |= orders.is_marked(marks) & is_sale
        units = np.zeros(len(self.table))
        for counts in self._sources("returned").values():
            units += np.abs(as_numbers(counts, self.settings.decimal, self.source.separator)[0].fill_null(0))
        return found[FAILED], found[CANCELED], units

    def _without_item(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that need no item: refunds of whole orders, and rows that link two of a person's ids."""
        if not (lacks_item := flags(self._item.is_null())).any():
            return self._never, self._never
        # A line that has lost only its item's id must not take the whole order back.
        is_a_line = flags(pc.not_equal(self._quantity, 0)) | flags(self._text("title").is_valid())
        is_undone = flags(pc.equal(self._event, RETURN)) | self.is_canceled
        is_refund = lacks_item & is_undone & ~is_a_line & flags(self._basket.is_valid())
        user, email, anonymous = self._ids
        has_two_ids = flags(pc.not_equal(user, email)) | flags(pc.not_equal(user, anonymous))
        return is_refund, lacks_item & self._is_other & ~self._is_purchase & has_two_ids

    def _as_events(self) -> pa.Table:
        event, quantity, basket = self._event, self._quantity, self._basket
        is_taken_back = (self._is_purchase & flags(pc.less(quantity, 0))) | self._is_refund
        for kind, mask in ((RETURN, is_taken_back), (IDENTIFY, self._is_link)):
            event = pc.if_else(mask, kind, event) if mask.any() else event
        if "quantity" in self._columns:
            quantity = pc.if_else(pc.equal(event, RETURN), pc.negate(pc.abs(quantity)), quantity)
        user, email, anonymous = self._ids
        return pa.table(
            {
                tables.USER: user,
                tables.ITEM: self._item,
                tables.EVENT: event,
                tables.TIME: self._times.values,
                tables.BASKET: without(basket, pa.array(self._is_link)),
                tables.QUANTITY: without(quantity, pa.array(self._is_refund)),
                tables.RATING: self._rating,
                tables.EMAIL: email,
                tables.ANONYMOUS: anonymous,
                orders.LINE: self._lines(),
            }
        )

    def _lines(self) -> pa.Array:
        """An entry's place in its list, or else the line's own id."""
        ids = self._text("line").fill_null("") if "line" in self._columns else self._text("line")
        return ids if self._places is None else pc.coalesce(self._places.cast(pa.string()), ids)

    def _repeats_header(self) -> np.ndarray:
        is_name = flags(pc.equal(self._item, self.rows.roles["item"][0]))
        if not is_name.any():
            return is_name
        role = next(role for role in (*PERSON, "basket") if role in self._columns)
        return is_name & flags(pc.equal(self._text(role), self.rows.roles[role][0]))


def _with_date(time: pa.Array, date: pa.Array | None) -> pa.Array:
    """Times of day joined to the dates in another column."""
    if date is None or pa.types.is_timestamp(time.type):
        return time
    time, date = as_text(time), as_text(date)
    is_clock = pc.match_substring_regex(time, r"^\d\d?:\d\d")
    return pc.coalesce(pc.if_else(is_clock, pc.binary_join_element_wise(date, time, " "), time), date)
