"""What a file's first rows show of its columns, where their names leave a choice."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

import pyarrow as pa

from cobuy.config.inputs import Input
from cobuy.ingest.cleaning.times import as_times
from cobuy.ingest.layouts.names import plain
from cobuy.ingest.layouts.statuses import order_status

Values = Sequence[str | None]  # a column's, row by row
Sample = Mapping[str, Values]

_MOSTLY = 0.9
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_EPOCH = re.compile(r"(9|1\d|20)\d{8}(\d{3}){0,3}(\.\d+)?")  # from 1998 to 2036, in any unit
_DATE_NAME = re.compile(r"(date|datetime|timestamp|tstamp)(utc|gmt|local)?$|^(datum|fecha)|datum$")
_TIME_NAME = re.compile(r"time|date|created|(edat|edon|ts)$")
_NOT_THE_EVENTS = re.compile(r"birth|^dob$|signup|regist|join|since|member|releas|launch|publish|expir|first")
_LATER_MOMENT = re.compile(
    r"ship|deliver|updat|modif|cancel|refund|return|due|estimat|export|load|ingest|last"
)
_ABOUT_AN_ORDER = re.compile(
    "total|amount|price|cost|tax|ship|city|country|state|region|zip|post|store|channel|method|currency|status"
    "|order|payment|coupon|discount|date|time|day|hour|file|cashier|clerk|staff|employee|till|regist"
    "|terminal|seller|vendor|branch|location"
)
_NOT_ABOUT_AN_ORDER = re.compile(
    "customer|user|account|member|subscri|product|stock|mail|marketing|review|sync|export|import|notif|sms|job"
)


def is_new_each_time(values: Values, rivals: Iterable[Values], within: Values | None = None) -> bool:
    """Whether no value comes back on another line, or `within` another order, where a rival's do."""

    def recurring(column: Values) -> int:
        occasions = within or range(len(column))
        seen = {
            (value, at) for value, own, at in zip(column, values, occasions, strict=True) if value and own
        }
        return sum(count > 1 for count in Counter(value for value, _ in seen).values())

    return not recurring(values) and any(recurring(rival) >= 2 for rival in rivals)


def counts_lines(values: Values, orders: Values) -> bool:
    """Whether the values are 1, 2, 3 within each order."""
    groups = _grouped(orders, values).values()
    are_counted = all(group == {str(place + 1) for place in range(len(group))} for group in groups)
    return are_counted and len(groups) > 2 and any(len(group) > 1 for group in groups)


def group_alike(columns: Sequence[Values]) -> bool:
    """Whether each column's values go with one of the first's, as an order's and its payment's ids do."""
    first, *others = columns
    return any(first) and all(_follows_from(first, each) and _follows_from(each, first) for each in others)


def exclude_each_other(columns: Sequence[Values]) -> bool:
    """Whether each column has values, and no row has two."""
    return all(map(any, columns)) and all(sum(map(bool, row)) < 2 for row in zip(*columns, strict=True))


def are_clock_times(values: Values) -> bool:
    return any(values) and all(re.match(r"\d\d?:\d\d", value) for value in values if value)


def are_flags(values: Values) -> bool:
    words = {value.lower() for value in values if value}
    return bool(words) and words <= {"yes", "no", "y", "n", "true", "false", "0", "1"}


def time_columns(sample: Sample, items: Values) -> tuple[list[str], list[str]]:
    """The columns that hold the events' times, and those that only might."""
    sure, possible = list[str](), list[str]()
    for name, values in sample.items():
        filled, word = [value for value in values if value], plain(name)
        is_of_item = (
            _follows_from(values, items) and len(set(items)) < len(items) / 2 and len(set(filled)) > 1
        )
        if not filled or _NOT_THE_EVENTS.search(word) or is_of_item:
            continue
        is_epoch = _mostly(map(_EPOCH.fullmatch, filled))
        if _DATE_NAME.search(word) or _are_written_times(filled) or (is_epoch and _TIME_NAME.search(word)):
            is_sure = not _LATER_MOMENT.search(word) and len(filled) > len(values) / 10
            (sure if is_sure else possible).append(name)
        elif is_epoch and not re.search("(id|no|number|code|phone|ean|upc|gtin|isbn)$", word):
            possible.append(name)
    return sure, possible


def order_columns(sample: Sample, users: Values, times: Values) -> list[str]:
    """The columns with an id for each user and time, which several lines share."""
    visits = list(zip(users, times, strict=True))
    return [
        name
        for name, values in sample.items()
        if _are_ids(values)
        and all(values)
        and not re.search("total|amount|price|cost|tax|date|time", plain(name))
        and len(set(users)) < len(set(values)) < len(values)
        and _follows_from(visits, values)
        and _follows_from(values, visits)
    ]


def status_columns(sample: Sample) -> list[str]:
    def has_statuses(name: str, values: Values) -> bool:
        counts = Counter(filter(None, values)).most_common(20)
        known = sum(count for value, count in counts if order_status(name, value, {}))
        return 2 * known > len(list(filter(None, values)))

    about_orders = (name for name in sample if not _NOT_ABOUT_AN_ORDER.search(plain(name)))
    return [name for name in about_orders if has_statuses(name, sample[name])]


def customer_columns(sample: Sample, orders: Values) -> list[str]:
    """The columns that could say whose each order is."""
    return [
        name
        for name, values in sample.items()
        if _are_ids(values) and _follows_from(values, orders) and not _ABOUT_AN_ORDER.search(plain(name))
    ]


def is_on_first_lines(values: Values, orders: Values) -> bool:
    """Whether the later lines of every order lack the value that its first line has."""
    first, later = dict[str, str | None](), []
    for order, value in zip(orders, values, strict=True):
        if order in first:
            later.append((first[order], value))
        elif order:
            first[order] = value
    return any(head for head, _ in later) and not any(value for _, value in later)


def _grouped(keys: Iterable[Hashable], values: Iterable[Hashable]) -> dict[Hashable, set[Hashable]]:
    groups = defaultdict(set)
    for key, value in zip(keys, values, strict=True):
        if key and value:
            groups[key].add(value)
    return groups


def _follows_from(values: Iterable[Hashable], keys: Iterable[Hashable]) -> bool:
    return all(len(group) == 1 for group in _grouped(keys, values).values())


def _mostly(tests: Iterable[object]) -> bool:
    results = list(map(bool, tests))
    return sum(results) >= _MOSTLY * len(results)


def _are_written_times(values: Sequence[str]) -> bool:
    words = pa.array([value if not _NUMBER.fullmatch(value) else None for value in values[:200]], pa.string())
    # Either order of day and month will do here.
    day, month = (as_times(words, Input(), first).values.is_valid().to_pylist() for first in (True, False))
    return _mostly(map(max, day, month))


def _are_ids(values: Values) -> bool:
    distinct = set(filter(None, values))
    has_amounts = any(re.fullmatch(r"\D?-?\d+[.,]\d+\D?", value) for value in distinct)
    return len(distinct) >= 3 and not has_amounts and not _are_written_times(sorted(distinct))
