"""Times, as microseconds since 1970, and the period that a log really covers."""

from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

SECOND = 1_000_000
DAY = 86_400 * SECOND
NO_TIME = np.iinfo(np.int64).min

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_micros(moment: datetime) -> int:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def from_micros(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(micros))


def plausible_days(days: NDArray, events: NDArray) -> tuple[int, int]:
    """The first and last of the ascending days, without strays such as 1970 or 2099.

    A stray lies beyond a gap: of ten years with under half of the events, or of a month with a thousandth.
    """
    gaps, total = np.diff(days), events.sum()
    before = events.cumsum()[:-1]

    def cuts_off(beyond: NDArray) -> NDArray:
        return np.flatnonzero(
            ((gaps > 3650) & (2 * beyond < total)) | ((gaps > 30) & (1000 * beyond <= total))
        )

    return int(days[cuts_off(before).max(initial=-1) + 1]), int(
        days[cuts_off(total - before).min(initial=len(gaps))]
    )
