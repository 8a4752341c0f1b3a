"""Whether the latest export arrived, and arrived whole, judged by the shop's own rhythm.

Events accumulate, so without last night's export every total still looks healthy. Only whole UTC days count.
"""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from itertools import pairwise

from cobuy.config.production import GateSettings

Days = Mapping[date, int]  # events by day; a day without any is absent

_DAY = timedelta(days=1)
_WEEKS = 8  # how far back the rhythm is read
_TRADING = 10  # a weekday that usually has fewer events may have none by chance
_EVIDENCE = 50  # fewer missing events prove nothing
_LONG_WEEKEND = 3


def is_recent(days: Days, as_of: datetime, limits: GateSettings) -> tuple[bool, str]:
    """Whether the silence since the newest event is one that closed days or chance explain."""
    active = sorted(day for day in days if day < as_of.date())
    if not active:
        return True, "the log has no whole day yet"
    first, newest = active[0], active[-1]
    silent = [day for day in _between(newest, as_of.date()) if not _is_holiday(days, first, day, limits)]
    usual = {day.weekday(): _usual(days, first, day) for day in _between(newest, newest + 8 * _DAY)}
    missed = [usual[day.weekday()] for day in silent if usual[day.weekday()] >= _TRADING]
    allowed = limits.grace_days + _closure_seen(days, active)
    passed = len(missed) <= allowed or sum(missed) < _EVIDENCE
    if not missed and len(active) >= 2 * _WEEKS:  # too sparse for a weekly rhythm, but not for this
        longest = max((after - before).days for before, after in pairwise(active))
        passed = len(silent) <= limits.grace_days + max(14, 3 * longest)
    return passed, (
        f"the newest day with events is {newest}, {(as_of.date() - newest).days} days before {as_of.date()}; "
        f"trading days without events: {len(missed)} (about {sum(missed):,} events), allowed: {allowed}"
    )


def is_complete(days: Days, as_of: datetime, limits: GateSettings) -> tuple[bool, str]:
    """Whether the latest day that should be there in full has a plausible number of events."""
    day = max((day for day in days if day < as_of.date() - limits.grace_days * _DAY), default=None)
    if day is None or day == min(days) or _is_holiday(days, min(days), day, limits):
        return True, "there is no trading day to judge"
    recent = sorted(days[other] for other in _between(day - 7 * _WEEKS * _DAY, day) if other in days)
    # The smaller of two measures, since both a quiet weekday and an uneven shop are healthy.
    quiet = min(_usual(days, min(days), day), recent[len(recent) // 10]) if recent else 0
    passed = days[day] >= limits.min_volume * quiet or quiet < _EVIDENCE
    return passed, (
        f"{day} has {days[day]:,} events, against {quiet:,} on a quiet day; "
        f"the limit is {limits.min_volume:.0%} of that"
    )


def _between(after: date, before: date) -> list[date]:
    return [after + step * _DAY for step in range(1, (before - after).days)]


def _usual(days: Days, first: date, day: date) -> int:
    """The lower quartile of this weekday's events in the weeks before, or of all days in a young log."""
    earlier = [other for week in range(1, _WEEKS + 1) if (other := day - 7 * week * _DAY) >= first]
    counts = sorted([days.get(other, 0) for other in earlier] or [days[d] for d in days if d < day])
    return counts[len(counts) // 4] if counts else 0


def _is_holiday(days: Days, first: date, day: date, limits: GateSettings) -> bool:
    """Whether the day is declared closed, or was a closed trading day a year ago, by date or by weekday."""
    if day in limits.closed_dates:
        return True
    year_ago = [day - 364 * _DAY, day - 365 * _DAY]
    if year_ago[1] <= first:
        # With no last year to go by: a shop that closes every week may well close from Christmas to Epiphany.
        is_year_end = not (1, 6) < (day.month, day.day) < (12, 24)
        return is_year_end and len({other.weekday() for other in days}) < 7 <= len(days)
    return any(
        first < then < max(days) and days.get(then, 0) < limits.min_volume * _usual(days, first, then)
        for then in year_ago
    )


def _closure_seen(days: Days, active: list[date]) -> int:
    """The most trading days that this shop has skipped in a row, up to a long weekend."""
    first = active[0]
    if (active[-1] - first).days < 6:
        return 2  # its first weekend may be still to come
    gaps = (_between(*pair) for pair in pairwise(active) if (active[-1] - pair[1]).days <= 365)
    skipped = (
        sum(_usual(days, first, day) >= _TRADING for day in gap if day - 7 * _DAY >= first) for gap in gaps
    )
    return min(max(skipped, default=0), _LONG_WEEKEND)
