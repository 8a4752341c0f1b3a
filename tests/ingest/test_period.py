import pytest

from cobuy.ingest.period import plausible_days, today

MONTH = dict.fromkeys(range(20000, 20030), 300)


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ({0: 1, 20000: 5, 20010: 5, 47000: 1}, (20000, 20010)),
        ({20000: 3000, 20010: 3000, 20200: 2}, (20000, 20010)),
        ({20000: 3000, 20010: 3000, 20500: 200}, (20000, 20500)),  # a shop that reopened
        ({20000: 1, 20100: 1, 20200: 1}, (20000, 20200)),
        ({20000: 1}, (20000, 20000)),
        (MONTH | {20055: 1, 20400: 9}, (20000, 20029)),
        (MONTH | {20044: 80}, (20000, 20044)),  # the first day after a holiday
        (MONTH | {today() + 2: 2000}, (20000, 20029)),
        ({today() + 5: 1, today() + 6: 1}, (today() + 5, today() + 6)),  # made-up times
    ],
)
def test_stray_days_lie_outside_the_period(days, expected):
    found = plausible_days(days)
    assert (min(found), max(found)) == expected
