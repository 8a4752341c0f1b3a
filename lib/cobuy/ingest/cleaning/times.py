"""Times in every usual spelling, as UTC. Neither the machine's zone nor its locale plays a part."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cobuy.config.inputs import Input
from cobuy.ingest.cleaning.values import NO_TEXT, as_value_text, flags, plain_numbers, without

UTC = pa.timestamp("us", tz="UTC")
_NAIVE = pa.timestamp("us")
SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
NO_HOUR = -(10**9)
_UNITS = {"seconds": SECOND, "milliseconds": 1000, "microseconds": 1}
_EXCEL_1970 = 25569
# Python and Spark fail on years outside 1 to 9999.
_EARLIEST, _LATEST = (np.datetime64(day, "us").astype(np.int64) for day in ("0001-01-02", "9999-12-31"))

_CLOCK = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
_ISO = {_NAIVE: rf"^\d{{4}}-\d\d-\d\d({_CLOCK})?$", UTC: rf"^\d{{4}}-\d\d-\d\d{_CLOCK}(Z|[+-]\d\d(:?\d\d)?)$"}
_MONTHS = pa.array(["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"])
_WRITTEN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/. ]) ?"
    r"(?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?P<c>\d{1,4})\.?"
    r"(?:(?:t|,? +(?:at )?)(?P<hour>\d{1,2})[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)"
    r"(?: utc| \([a-z ]+\))?)?$"
)
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)"


@dataclass(frozen=True)
class Times:
    values: pa.Array
    bad: np.ndarray
    # A sample of each kind of date seen: "day" first, "month" first, or "either".
    orders: dict[str, str]


def as_times(column: pa.Array, settings: Input, day_first: bool) -> Times:
    orders: dict[str, str] = {}
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        given = column
        zoned = getattr(column.type, "tz", None)
        times = (
            column.cast(UTC, safe=False) if zoned else _localize(column.cast(_NAIVE, safe=False), settings)
        )
    else:
        given = as_value_text(column)
        times = _parse(given, settings, day_first, orders)
    micros = times.cast(pa.int64())
    times = without(times, pc.or_(pc.less(micros, _EARLIEST), pc.greater(micros, _LATEST)))
    return Times(times, flags(pc.and_(given.is_valid(), times.is_null())), orders)


def hours_of(times: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Hours since 1970. A missing time falls in NO_HOUR, long before any real one."""
    return np.asarray(times.cast(pa.int64()).fill_null(NO_HOUR * HOUR).to_numpy()) // HOUR


def _parse(text: pa.Array, settings: Input, day_first: bool, orders: dict[str, str]) -> pa.Array:
    """Each way of reading takes the values that fit it, the quickest first."""
    pattern = settings.time_format or ""
    if "%" in pattern:
        parsed = pc.strptime(text, pattern, "us", error_is_null=True)
        return parsed.cast(UTC) if "%z" in pattern else _localize(parsed, settings)
    if pattern == "excel":
        seconds = pc.round(pc.multiply(pc.subtract(plain_numbers(_pointed(text)), _EXCEL_1970), 86400))
        return _localize(_micros(pc.multiply(seconds, SECOND)).cast(_NAIVE), settings)
    times = pa.nulls(len(text), UTC)
    for read in (_iso, _epoch, partial(_written, day_first=day_first, orders=orders)):
        left = pc.and_(text.is_valid(), times.is_null())
        if left.true_count:
            parsed = read(text.filter(left), settings)
            times = parsed if len(parsed) == len(text) else pc.replace_with_mask(times, left, parsed)
    return times


def _localize(naive: pa.Array, settings: Input) -> pa.Array:
    if settings.timezone == "UTC":
        return naive.cast(UTC)
    return pc.assume_timezone(naive, settings.timezone, ambiguous="earliest", nonexistent="latest").cast(UTC)


def _pointed(text: pa.Array) -> pa.Array:
    return pc.replace_substring(text, ",", ".")


def _micros(numbers: pa.Array) -> pa.Array:
    return pc.round(without(numbers, pc.greater(pc.abs(numbers), float(_LATEST)))).cast(pa.int64())


def _epoch(text: pa.Array, settings: Input) -> pa.Array:
    """Numbers since 1970. Their size tells the unit: 10^11 seconds would be the year 5138."""
    if pc.all(pc.ascii_is_decimal(text)).as_py():
        numbers = text.cast(pa.float64())
    else:
        # A spreadsheet's 1.43E+12 has lost its digits, so it is no time.
        fits = pc.match_substring_regex(text, r"^-?(\d+([.,]\d+)?|\d[.,]\d{7,}[eE]\+?\d+)$")
        numbers = plain_numbers(_pointed(pc.if_else(fits, text, NO_TEXT)))
    size = np.abs(numbers.fill_null(0).to_numpy())
    if settings.time_format:
        return _micros(pc.multiply(numbers, _UNITS[settings.time_format])).cast(UTC)
    # Numbers that start like 20240131 are dates. As epochs they would be before 1977, or after 2570.
    compact = np.any([(size >= 19e6 * scale) & (size < 21e6 * scale) for scale in (1, 1e4, 1e6)], axis=0)
    if compact.any():
        numbers = without(numbers, pa.array(compact & flags(pc.match_substring_regex(text, _COMPACT))))
    unit = np.select([size < 1e11, size < 1e14, size < 1e17], [1e6, 1e3, 1.0], 1e-3)
    return _micros(pc.multiply(numbers, pa.array(unit))).cast(UTC)


def _iso(text: pa.Array, settings: Input) -> pa.Array:
    """Arrow's own parser, for the values that are spelled like the first one."""
    first = text[0].as_py()
    if first.endswith(" UTC"):
        text, first = pc.replace_substring(text, " UTC", "Z"), first.replace(" UTC", "Z")
    for kind, pattern in _ISO.items():
        if re.match(pattern, first):
            with suppress(pa.ArrowInvalid):  # it takes all values or none, and there may be a February 30
                times = without(text, pc.invert(pc.match_substring_regex(text, pattern))).cast(kind)
                return times if kind == UTC else _localize(times, settings)
    return pa.nulls(len(text), UTC)


def _written(text: pa.Array, settings: Input, day_first: bool, orders: dict[str, str]) -> pa.Array:
    coded = text.dictionary_encode()
    text = pc.replace_substring_regex(pc.ascii_lower(coded.dictionary), r"[\t\x{a0}\x{202f}]", " ")
    text = pc.replace_substring_regex(text, _COMPACT + r"[t ]?(\d\d)(\d\d)(\d\d)?", r"\1-\2-\3 \4:\5:\6")
    text = pc.replace_substring_regex(pc.utf8_rtrim(text, ":"), _COMPACT + r"\b", r"\1-\2-\3")
    found = pc.extract_regex(text, _WRITTEN)
    parts = {field.name: part.fill_null("") for field, part in zip(found.type, found.flatten(), strict=True)}

    days, valid, kinds = _dates(parts, day_first)
    clock, valid_clock = _clocks(parts)
    orders |= {
        kind: coded.dictionary[int(mask.argmax())].as_py() for kind, mask in kinds.items() if mask.any()
    }
    naive = pa.array(days * DAY + clock, _NAIVE, mask=~(valid & valid_clock))
    zoned = pc.not_equal(parts["zone"], "")
    return pc.if_else(zoned, naive.cast(UTC), _localize(naive, settings)).take(coded.indices)


def _number(digits: pa.Array) -> np.ndarray:
    return np.asarray(pc.if_else(pc.ascii_is_decimal(digits), digits, "0").cast(pa.int64()))


def _dates(
    parts: dict[str, pa.Array], day_first: bool
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Days since 1970, which of them are real, and which tell something of the order of day and month."""
    a, b, c = (_number(parts[name]) for name in "abc")
    a_month, b_month = (
        pc.index_in(pc.utf8_slice_codeunits(parts[name], 0, 3), _MONTHS).fill_null(-1).to_numpy() + 1
        for name in "ab"
    )
    year_digits = pc.binary_length(parts["c"]).to_numpy()
    year_first = a > 31
    numeric = ~year_first & (a > 0) & (b > 0)
    day_leads = (b_month > 0) | (numeric & day_first)
    year = np.where(year_first, a, c + (year_digits == 2) * np.where(c < 69, 2000, 1900))
    month = np.where(year_first | day_leads, b + b_month, a + a_month)
    day = np.select([year_first, day_leads], [c, a], b)

    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1)
    # In 24-01-05 the year may stand at either end.
    known = (year >= 1000) & ~(numeric & (year_digits == 2) & flags(pc.equal(parts["mark"], "-")))
    valid = known & (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    numeric &= known & (b <= 31)
    kinds = {
        "day": (a > 12) & (b <= 12),
        "month": (b > 12) & (a <= 12),
        "either": (a <= 12) & (b <= 12) & (a != b),
    }
    return dates.astype(np.int64), valid, {kind: numeric & mask for kind, mask in kinds.items()}


def _clocks(parts: dict[str, pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    """Microseconds since midnight, less the zone's offset, and which of them are real."""
    hour, minute, second = (_number(parts[name]) for name in ("hour", "minute", "second"))
    valid = (hour <= 24) & (minute < 60) & (second <= 60)
    hour = np.where(
        flags(pc.equal(parts["half"], "")), hour, hour % 12 + 12 * flags(pc.equal(parts["half"], "p"))
    )
    offset = _number(parts["hours"]) * 60 + _number(parts["minutes"])
    minute = minute - np.where(flags(pc.equal(parts["sign"], "-")), -offset, offset)
    part = _number(pc.utf8_slice_codeunits(pc.utf8_rpad(parts["part"], 6, "0"), 0, 6))
    return ((hour * 60 + minute) * 60 + second) * SECOND + part, valid
