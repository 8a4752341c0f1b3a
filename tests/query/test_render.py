import csv
import io
import json
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cobuy.query.render import render


def cells(table):
    return list(csv.reader(io.StringIO(render(table, "csv"))))


def test_columns_line_up_around_wide_characters():
    table = pa.table({"title": ["茶碗", "cup"], "n": [5, 120]})
    assert render(table).splitlines() == ["title    n", "-----  ---", "茶碗     5", "cup    120"]


@pytest.mark.parametrize("text", ["=SUM(A1)", "+1+1", "-2+3", "@x", " =1", "\n=1"])
def test_a_formula_stays_text_in_csv(text):
    assert cells(pa.table({text: [text]})) == [[f"'{text}"]] * 2


def test_numbers_and_ids_are_left_alone_in_csv():
    assert cells(pa.table({"id": ["-7", "007"], "n": [-1.5, None]}))[1:] == [["-7", "-1.5"], ["007", ""]]


@given(st.text())
def test_no_text_drives_the_terminal_and_json_keeps_it_exactly(text):
    table = pa.table({"title": [text], "features": [[text]]})
    for format in ("table", "csv", "json"):
        assert not any(c < " " or "\x7f" <= c <= "\x9f" for c in render(table, format).replace("\n", ""))
    assert render(table).count("\n") == 2
    assert json.loads(render(table, "json")) == [{"title": text, "features": [text]}]


def test_json_has_utc_times_and_no_nan():
    table = pa.table({"at": [datetime(2024, 1, 2, 3, tzinfo=UTC)], "x": [float("nan")]})
    assert json.loads(render(table, "json")) == [{"at": "2024-01-02T03:00:00Z", "x": None}]
