"""What became of each order, and which of its equal lines count."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cobuy.ingest.cleaning.values import as_booleans, as_text, as_value_text, flags
from cobuy.ingest.layouts.statuses import CANCELED, FAILED, order_status
from cobuy.tables import BASKET, EVENT, ITEM, OCCURRENCE, PURCHASE, QUANTITY, RATING, RETURN, TIME, USER

LINE = "line"  # what the file itself says to tell one order's lines apart, if anything
_MOST_STATUSES = 1000


def outcomes(
    statuses: Mapping[str, pa.Array], given: Mapping[str, str], is_purchase: np.ndarray
) -> tuple[dict[str, np.ndarray], Counter[tuple[str, str | None]]]:
    """The purchases that FAILED and that were CANCELED, by any status column, and how often each word stood."""
    found = {meaning: np.zeros(len(is_purchase), bool) for meaning in (FAILED, CANCELED)}
    words = Counter[tuple[str, str | None]]()
    for name, column in statuses.items():
        text = as_text(column)
        is_open = is_purchase & ~found[FAILED] & ~found[CANCELED]
        counts = pc.value_counts(text.filter(is_open).drop_null()).to_pylist()
        meanings = {each["values"]: order_status(name, each["values"], given) for each in counts}
        words.update(
            {(each["values"], meanings[each["values"]]): each["counts"] for each in counts[:_MOST_STATUSES]}
        )
        for meaning, mask in found.items():
            marks = pa.array([word for word in meanings if meanings[word] == meaning], pa.string())
            mask |= flags(pc.is_in(text, marks)) & is_open
    return found, words


def is_marked(column: pa.Array) -> np.ndarray:
    """Which rows of a column such as `cancelled_at` or `is_refunded` have a time or a yes."""
    text = as_value_text(column)
    is_time = pc.match_substring_regex(text, r"^\d*[1-9]\d*\D+\d+\D+\d|^\pL{3}.*\d{4}")
    return flags(is_time) | flags(as_booleans(pc.if_else(is_time, None, text))[0])


def with_returns(events: pa.Table, is_canceled: np.ndarray, returned_units: np.ndarray) -> pa.Table:
    """The events, and a return for each purchase that was undone in whole or in part.

    The purchase stays beside its return. Then a later export that calls an order refunded undoes the
    purchase that an earlier one stored, and the return is never netted against another order.
    """
    is_undone = (is_canceled | (returned_units > 0)) & flags(pc.equal(events[EVENT], PURCHASE))
    if not is_undone.any():
        return events
    bought = events[QUANTITY].combine_chunks()
    units = pc.if_else(is_canceled, bought, pc.min_element_wise(bought, pa.array(returned_units)))
    returns = _with(_with(events, QUANTITY, pc.negate(units)), EVENT, pa.repeat(RETURN, len(events)))
    return pa.concat_tables([events, returns.filter(is_undone)])


def is_order_line(events: pa.Table) -> np.ndarray:
    is_trade = pc.is_in(events[EVENT], pa.array([PURCHASE, RETURN]))
    return flags(is_trade) & flags(events[BASKET].is_valid()) & flags(events[ITEM].is_valid())


def is_at_edge(events: pa.Table) -> np.ndarray:
    """The lines of the first and the last order, which may go on in another batch."""
    is_line = is_order_line(events)
    if not is_line.any():
        return is_line
    ends = events[BASKET].take(np.flatnonzero(is_line)[[0, -1]])
    return is_line & flags(pc.is_in(events[BASKET], ends.combine_chunks()))


def numbered(events: pa.Table) -> pa.Table:
    """The events with their `occurrence` in place of LINE. Rows that then are equal are duplicates.

    Equal lines of one order each count, unless the file gives them one id or repeats the whole order.
    """
    occurrence, rows = np.ones(len(events), np.int32), np.flatnonzero(is_order_line(events))
    if len(rows := rows[_repeat_an_item(events.select([BASKET, ITEM]).take(rows))]):
        occurrence[rows] = _occurrences(events.take(rows))
    return events.drop_columns(LINE).append_column(OCCURRENCE, pa.array(occurrence, mask=occurrence == 1))


def _repeat_an_item(lines: pa.Table) -> np.ndarray:
    """The lines of the baskets that have some item twice. Few do, and only those need a closer look."""
    basket, item = (_codes(lines.select([name])) for name in (BASKET, ITEM))
    pairs = np.sort(basket << 32 | item)
    return np.isin(basket, pairs[1:][pairs[1:] == pairs[:-1]] >> 32)


def _occurrences(lines: pa.Table) -> np.ndarray:
    order = _codes(lines.select([USER, BASKET, TIME, EVENT]))
    equal = _codes(lines.select([ITEM, QUANTITY, RATING]).append_column("order", pa.array(order)))
    has_id = flags(lines[LINE].is_valid())
    own = np.where(has_id, _codes(lines.select([LINE])), len(lines) + np.arange(len(lines)))
    # Sorted by the group of equal lines, so a line's place in its group is its distance from the first.
    distinct, line = np.unique(equal * 2 * len(lines) + own, return_inverse=True)
    groups = distinct // (2 * len(lines))
    place = (np.arange(len(groups)) - np.searchsorted(groups, groups))[line]

    copies, times_sent = np.bincount(groups)[equal], np.full(order.max() + 1, len(lines))
    np.minimum.at(times_sent, order, copies)
    has_other_lines = np.bincount(order)[order] > copies
    return np.asarray(place // np.where(has_other_lines & ~has_id, times_sent[order], 1) + 1)


def _codes(table: pa.Table) -> np.ndarray:
    """A number from 0 for each distinct row."""
    codes = np.zeros(len(table), np.int64)
    for place, column in enumerate(table.columns):
        coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        codes = codes * len(coded.dictionary) + coded.indices.to_numpy()
        codes = pa.array(codes).dictionary_encode().indices.to_numpy().astype(np.int64) if place else codes
    return codes


def _with(table: pa.Table, name: str, column: pa.Array) -> pa.Table:
    return table.set_column(table.schema.names.index(name), name, column)
