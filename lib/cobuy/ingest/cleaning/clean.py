"""A file's rows as events and rejects. Pure Arrow, so it runs in any task and needs no Spark to test."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cobuy.config.inputs import Input
from cobuy.errors import CobuyError
from cobuy.ingest.catalog.described import describe
from cobuy.ingest.cleaning import report as why
from cobuy.ingest.cleaning.report import Report
from cobuy.ingest.cleaning.shapes import one_row_per_item, order_lines
from cobuy.ingest.cleaning.times import UTC, Times, as_times, hours_of
from cobuy.ingest.cleaning.values import NO_TEXT, as_numbers, as_text, flags, whole, without
from cobuy.ingest.layouts.kinds import kind_of, needs_item
from cobuy.ingest.layouts.names import Roles
from cobuy.ingest.readers.source import Rows, Source
from cobuy.store.erased import Erased
from cobuy.tables import BASKET, EVENT, ITEM, PURCHASE, QUANTITY, RATING, RETURN, TIME, USER

_MAX_ID_BYTES = 1024
_MAX_EVENT_TYPES = 1000


@dataclass(frozen=True)
class Cleaned:
    events: pa.Table  # like `rejects`, without the columns that name files
    rejects: pa.Table
    described: pa.Table
    report: Report


def clean(source: Source, batches: Iterable[Rows], settings: Input, erased: Erased) -> Iterator[Cleaned]:
    if "status" in source.roles and (batches := list(batches)):
        table, roles = order_lines(pa.concat_tables(rows.table for rows in batches), batches[-1].roles)
        batches = [Rows(table, roles, [line for rows in batches for line in rows.malformed])]
    for rows in batches:
        yield _clean(source, rows, settings, erased)


def _clean(source: Source, rows: Rows, settings: Input, erased: Erased) -> Cleaned:
    table = one_row_per_item(rows.table, rows.roles["item"])
    columns = {role: whole(table.column(table.schema.names.index(name))) for role, name in rows.roles.items()}
    report = Report(roles=rows.roles)
    events, faults = _events(columns, settings, source, report)
    is_erased = flags(erased.matches(whole(events[USER]))) if erased else np.zeros(len(table), bool)
    faults = {why.HEADER: _repeats_header(events, rows.roles)} | faults
    bad = np.any(list(faults.values()), axis=0)

    good = ~bad & ~is_erased
    events = events if good.all() else events.filter(good)
    report.events.update(_counts(events[EVENT]))
    report.hours.update(_counts(pa.array(hours_of(events[TIME]))))
    if events[TIME].null_count < len(events):
        report.span = tuple(pc.min_max(events[TIME].cast(pa.int64())).as_py().values())
    report.rejected[why.ERASED] = int(is_erased.sum())

    bad &= ~is_erased
    reasons = np.select([mask[bad] for mask in faults.values()], list(faults), "").tolist()
    rejects = _rejects(source, table.filter(bad), reasons, list(rows.malformed))
    report.rejected = +report.rejected + _counts(rejects["reason"])
    if erased:
        # Where a row is broken, its user may stand in any field.
        is_sound = pc.equal(rejects["reason"], why.OTHER_EVENT)
        mentioned = erased.mentions(whole(pc.if_else(is_sound, NO_TEXT, rejects["raw"])))
        rejects = rejects.set_column(1, "raw", without(whole(rejects["raw"]), mentioned))
    shown = rejects.drop_null()
    for reason in shown["reason"].unique():
        report.examples[reason.as_py()] = shown["raw"][pc.index(shown["reason"], reason).as_py()].as_py()
    return Cleaned(events, rejects, describe(source.name, events, columns, good), report)


def _events(
    columns: dict[str, pa.Array], settings: Input, source: Source, report: Report
) -> tuple[pa.Table, dict[str, np.ndarray]]:
    """Every row as an event, and the rows that have each fault. A row is rejected for its first."""
    size = len(columns["item"])
    never, no_numbers = np.zeros(size, bool), pa.nulls(size, pa.float64())
    user, item = as_text(columns["user"]), as_text(columns["item"])
    if settings.guest_ids:
        user = without(user, pc.is_in(user, pa.array(settings.guest_ids)))
    basket = as_text(columns["basket"]) if "basket" in columns else pa.nulls(size, pa.string())
    (quantity, bad_quantity), (rating, bad_rating) = (
        as_numbers(columns[role], settings.decimal, source.separator)
        if role in columns
        else (no_numbers, never)
        for role in ("quantity", "rating")
    )
    times = Times(pa.nulls(size, UTC), never, {})
    if "timestamp" in columns:
        times = as_times(_with_date(columns["timestamp"], columns.get("date")), settings, source.day_first)
    report.orders = times.orders

    event, is_other = pa.repeat(PURCHASE, size), never
    if "event" in columns:
        event, is_other = _kinds(columns["event"], settings, report)
    if "rating" in columns:
        event = pc.coalesce(event, pc.if_else(rating.is_valid(), PURCHASE, NO_TEXT))
    if "quantity" in columns:
        taken_back = pc.and_(pc.less(quantity, 0).fill_null(False), pc.equal(event, PURCHASE))
        event = pc.if_else(taken_back, RETURN, event)
        quantity = pc.if_else(pc.equal(event, RETURN), pc.negate(pc.abs(quantity)), quantity)

    longest = pc.max_element_wise(*(pc.binary_length(ids) for ids in (user, item, basket)))
    faults = {
        why.OTHER_EVENT: flags(item.is_null()) & is_other,
        why.NO_ITEM: flags(item.is_null()),
        why.NO_USER: flags(user.is_null()) & flags(basket.is_null()),
        why.LONG_ID: flags(pc.greater(longest, _MAX_ID_BYTES)),
        why.NO_EVENT: flags(event.is_null()),
        why.BAD_TIME: times.bad,
        why.BAD_QUANTITY: bad_quantity,
        why.BAD_RATING: bad_rating,
    }
    names = [USER, ITEM, EVENT, TIME, BASKET, QUANTITY, RATING]
    return pa.table([user, item, event, times.values, basket, quantity, rating], names), faults


def _kinds(column: pa.Array, settings: Input, report: Report) -> tuple[pa.Array, np.ndarray]:
    """Each row's event type, and whether it is one that need not be about an item."""
    coded = column.cast(pa.string()).dictionary_encode()
    if len(coded.dictionary) > _MAX_EVENT_TYPES:
        raise CobuyError(
            f"{report.roles['event']} has over {_MAX_EVENT_TYPES:,} different values, so it cannot hold "
            "event types. Choose with --set columns.event=NAME, or --set columns.event=none."
        )
    names = as_text(coded.dictionary).to_pylist()
    report.meanings = {name: kind_of(name, settings.events) for name in names if name}
    kinds = pa.array(map(report.meanings.get, names), pa.string())
    others = pa.array([bool(name) and not needs_item(name, settings.events) for name in names], pa.bool_())
    return kinds.take(coded.indices), flags(others.take(coded.indices))


def _with_date(time: pa.Array, date: pa.Array | None) -> pa.Array:
    """Times of day joined to the dates in another column."""
    if date is None or pa.types.is_timestamp(time.type):
        return time
    time, date = as_text(time), as_text(date)
    is_clock = pc.match_substring_regex(time, r"^\d\d?:\d\d")
    return pc.coalesce(pc.if_else(is_clock, pc.binary_join_element_wise(date, time, " "), time), date)


def _repeats_header(events: pa.Table, roles: Roles) -> np.ndarray:
    return flags(pc.equal(events[ITEM], roles["item"])) & flags(pc.equal(events[USER], roles["user"]))


def _rejects(source: Source, rows: pa.Table, reasons: list[str], malformed: list[str]) -> pa.Table:
    """Bad rows as lines of CSV. A row with nothing in any field is no row."""
    separator = source.separator
    fields = [whole(column).cast(pa.string()).fill_null("") for column in rows.columns]
    filled = reduce(pc.or_, (pc.not_equal(pc.utf8_trim_whitespace(field), "") for field in fields))
    lines = pc.binary_join_element_wise(*(_quoted(field, separator) for field in fields), separator)
    raw = pa.concat_arrays([lines.filter(filled), pa.array(malformed, pa.string())])
    reason = pa.array(reasons, pa.string()).filter(filled).to_pylist() + [why.MALFORMED] * len(malformed)
    return pa.table({"reason": pa.array(reason, pa.string()), "raw": raw})


def _quoted(field: pa.Array, separator: str) -> pa.Array:
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(field, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(field, rf'["\r\n\x{ord(separator):02x}]'), quoted, field)


def _counts(column: pa.Array | pa.ChunkedArray) -> Counter:
    values, counts = pc.value_counts(column).flatten()
    return Counter(dict(zip(values.to_pylist(), counts.to_pylist(), strict=True)))
