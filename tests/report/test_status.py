"""The first view says what is served, and what has gone wrong since."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from cobuy import query
from cobuy.cli import main
from cobuy.query.status import Status
from cobuy.store import runs
from cobuy.store.work import Work
from staged_report import graph_tables, publish, record, run_row

THIN = [{"name": "volume", "passed": False, "detail": "3 events yesterday"}]
NO_FILES = [{"name": "input", "passed": False, "detail": "There are no files at logs"}]
FORCED = "was published by force, in spite of failed gates."


def history(*rows):
    return [run_row(run_id, sequence, **changes) for sequence, (run_id, changes) in enumerate(rows, 1)]


def good(run_id, **changes):
    return run_id, changes


def failed(run_id, gates=THIN, **changes):
    return run_id, {"status": runs.FAILED, "gates": gates, **changes}


def forced(run_id):
    return run_id, {"forced": True, "gates": THIN}


@pytest.mark.parametrize(
    ("rows", "problems"),
    [
        ([failed("sun"), forced("mon"), good("tue")], []),
        (
            [good("mon"), failed("tue"), failed("wed", NO_FILES)],
            ["Run wed stopped on its input or its settings.", "Run tue failed its gates."],
        ),
        ([good("mon"), forced("tue")], [f"Run tue {FORCED}"]),
        ([good("mon"), failed("tue"), good("stock", fitted_in="mon")], ["Run tue failed its gates."]),
        ([forced("mon"), good("stock", fitted_in="mon")], [f"Run mon {FORCED}"]),
        ([good("mon"), failed("stock", fitted_in="mon"), good("again", fitted_in="mon")], []),
        ([good("mon"), failed("mon")], ["Run mon failed its gates."]),
        (
            [good("mon"), forced("tue"), good("mon", status=runs.RESTORED)],
            ["Run tue was rolled back, to run mon."],
        ),
    ],
)
def test_a_problem_stands_until_a_whole_run_is_published(out, rows, problems):
    record(out, *history(*rows))
    assert [problem.what for problem in Status.of(out).problems] == problems


def test_a_run_that_died_is_a_problem_unless_a_later_one_was_published(out):
    record(out, run_row("mon", 1))
    for run_id in ("sun", "tue"):
        (Work(out, run_id).folder("ingest") / "given.parquet").write_json("")
    os.utime((Work(out, "sun").folder("ingest") / "given.parquet").uri, (0, 0))
    [summary, note] = query.show_runs(out).notes
    assert summary.startswith("Run mon is served.")
    assert note.startswith("Run tue has not finished its stage ingest")


def report(out, read):
    assert main(["report", "--out", str(out)]) == 0
    return read(Path(out.uri) / "report.html")


def test_the_page_opens_with_the_run_its_age_and_its_problems(out, read):
    monday = runs.served(publish(out, graph_tables(["Tea", "Pot"], [[0, 1]])))
    assert report(out, read).startswith("Lists are served, and nothing has failed since Run mon is served.")

    stock = replace(monday, run_id="stock", sequence=3, fitted_in="mon")
    record(out, monday, run_row("tue", 2, status=runs.FAILED, gates=THIN), stock)
    first_view, rest = report(out, read).split("events stored")
    assert first_view.startswith("Lists are served, with 1 problem Run stock is served.")
    for words in ("events are those of run mon", "3 days old", "Run tue failed", "3 events yesterday"):
        assert words in first_view
    for words in ("Gates of run stock", "Gates of run mon", "Time of run stock", "Rows read by run mon"):
        assert words in rest


def test_a_first_run_that_fails_has_a_page(out, read):
    record(out, *history(failed("mon", NO_FILES)))
    text = report(out, read)
    assert text.startswith("Nothing is served") and "There are no files at logs" in text


def test_a_folder_without_runs_gets_no_page(tmp_path, capsys):
    assert main(["report", "--out", str(tmp_path)]) == 2
    assert "holds no runs" in capsys.readouterr().err and not list(tmp_path.iterdir())
