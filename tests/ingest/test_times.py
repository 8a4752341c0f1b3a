from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cobuy.config.inputs import Input
from cobuy.errors import CobuyError
from cobuy.ingest.cleaning.times import as_times

MOMENT = datetime(2024, 5, 31, 14, 5, tzinfo=UTC)
SPELLINGS = [
    "1717164300",
    "1717164300.0",
    "1717164300000",
    "1717164300000000",
    "1717164300000000000",
    "202405311405",
    "20240531140500",
    "20240531T140500Z",
    "2024-05-31 14:05",
    "2024-05-31T14:05:00Z",
    "2024-05-31T14:05:00.000000000Z",
    "2024-05-31T16:05:00+02:00",
    "2024-05-31 10:05:00 -0400",
    "2024-05-31 14:05:00 UTC",
    "2024/5/31 14:05",
    "31.05.2024 14:05",
    "31/05/24 2:05 PM",
    "31-May-2024 14:05:00",
    "May 31st, 2024 at 2:05 p.m.",
    "Fri, 31 May 2024 14:05:00 GMT",
]


def parse(*texts, **settings):
    return as_times(pa.array(texts), Input(**settings), day_first=True).values.to_pylist()


def dated(*dates):
    return "user,item,date\n" + "".join(f"{user},A,{date}\n" for user, date in enumerate(dates))


@pytest.mark.parametrize("text", SPELLINGS)
def test_each_spelling_gives_the_same_moment(text):
    assert parse(text) == [MOMENT]


def test_spellings_may_be_mixed():
    assert parse(*SPELLINGS, "soon", "") == [MOMENT] * len(SPELLINGS) + [None, None]


@given(
    st.datetimes(datetime(1980, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%d %B %y %I:%M:%S %p", "%b %d, %Y %H:%M:%S", "%Y%m%d%H%M%S"]),
)
def test_written_times_round_trip(moment, pattern):
    assert parse(moment.strftime(pattern)) == [moment.replace(microsecond=0, tzinfo=UTC)]


@pytest.mark.parametrize(
    "text",
    [
        "2024-02-30",
        "2024-05-31 25:00",
        "1.71716E+12",
        "24-05-31",
        "2024-05-31 14:05 EST",
        "9" * 30,
        "0000-00-00",
    ],
)
def test_what_is_no_time_is_not_guessed(text):
    assert as_times(pa.array([text]), Input(), False).bad.tolist() == [True]


def test_settings_name_the_zone_and_the_spelling():
    assert (
        parse("2024-05-31 16:05", "31.5.2024 16:05", "2024-05-31T14:05Z", timezone="Europe/Berlin")
        == [MOMENT] * 3
    )
    assert parse("24-05-31 14h05", time_format="%y-%m-%d %Hh%M") == [MOMENT]
    assert parse("45443,586805556", time_format="excel") == [MOMENT]
    assert parse("5000", time_format="milliseconds") == [datetime(1970, 1, 1, 0, 0, 5, tzinfo=UTC)]


def test_the_whole_column_settles_day_against_month(read_log):
    assert read_log(dated("01/02/2024", "13/02/2024")).times()[0] == "2024-02-01 00:00:00"
    assert read_log(dated("01/02/2024", "02/13/2024")).times()[0] == "2024-01-02 00:00:00"
    assert read_log(dated("01/02/2024"), "input.day_first=true").times() == ["2024-02-01 00:00:00"]


@pytest.mark.parametrize(
    ("dates", "setting"),
    [
        (["01/02/2024"], "day_first"),
        (["13/02/2024", "02/13/2024"], "day_first"),
        (["45443.5"], "time_format=excel"),
    ],
)
def test_unclear_dates_are_refused(read_log, dates, setting):
    with pytest.raises(CobuyError, match=setting):
        read_log(dated(*dates))


def test_a_date_and_a_time_of_day_in_two_columns(read_log):
    assert read_log("user,item,Date,Time\nann,A,2024-05-31,14:05\n").times() == ["2024-05-31 14:05:00"]
