import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from cobuy import cli
from cobuy.config import Settings
from cobuy.errors import CobuyError
from cobuy.ingest.inputs import frame_catalog, locate
from cobuy.ingest.stage import drop
from cobuy.ingest.unstored import read_frame, read_sources
from cobuy.spark.arrow import collect
from cobuy.store.delta import Table
from cobuy.store.erased import Erased
from cobuy.store.frames import read_table
from cobuy.tables import EVENTS

MAY = datetime(2024, 5, 1, tzinfo=UTC)


def log(**days):
    """Each item is bought by ann, on the given day of May."""
    return "user,item,time\n" + "".join(f"ann,{item},2024-05-{day:02}\n" for item, day in days.items())


def accounted(result):
    return [result.counts[f"rows_{name}"] for name in ("read", "stored", "duplicate", "rejected")]


def test_a_second_run_stores_nothing_twice(spark, out, run, save, stored):
    file = save(log(A=1, B=2) + "ann,A,2024-05-01\nann,C,soon\n")
    first = run(file)
    assert accounted(first) == [4, 2, 1, 1]
    for again in (run(file), run()):
        assert (accounted(again), again.events_version) == ([0, 0, 0, 0], first.events_version)
        assert "2 of the 2 stored events came from earlier runs." in again.notes
    assert stored("raw", "rejects") == ["ann,C,soon"]
    rows = (
        read_table(spark, Table(out, "events"), first.events_version)
        .select("item_id", "source_file")
        .collect()
    )
    assert sorted(map(tuple, rows)) == [("A", file), ("B", file)]


def test_overlapping_exports_outlive_each_other(out, run, save, stored, capsys):
    monday = save(log(A=1, B=2, C=3) + "ann,,2024-05-01\n", "logs/1.csv")
    folder = Path(monday).parent
    run(folder)
    save(log(Late=1, B=2, C=3, D=4), "logs/2.csv")
    assert accounted(run(folder)) == [4, 2, 2, 0]

    save(log(Fixed=1, C=3), "logs/1.csv")
    assert accounted(run(folder)) == [2, 1, 1, 0]
    assert (stored(), stored("raw", "rejects")) == (["B", "C", "D", "Fixed", "Late"], [])

    assert cli.main(["drop", "2.csv", "--out", out.uri]) == 0
    assert "Dropped 3 events" in capsys.readouterr().out
    assert accounted(run(folder)) == [0, 0, 0, 0]
    assert (stored(), stored("also_in")) == (["C", "Fixed"], [None, None])
    assert cli.main(["drop", "3.csv", "--out", out.uri]) == 2


def test_any_history_of_changes_leaves_the_union_of_the_files(spark, out, run, save):
    chance, files = random.Random(1), {}
    events = [(user, item, day) for user in ("ann", "bob", "") for item in "AB" for day in ("", "2024-05-01")]
    for step in range(8):
        if step in (4, 6):
            files.pop(file := min(files))
            drop(spark, out, {file}, lambda: None)
        else:
            rows = [*chance.choices(events, k=8), events[1]]  # so that each version covers the day
            text = "user,item,time,order,line_id\n" + "".join(f"{','.join(row)},1,1\n" for row in rows)
            files[file := save(text, f"{step % 3}.csv")] = set(rows)
            run(file)
        found = [
            (
                (row["user_id"] or "", row["item_id"], f"{row['timestamp'] or ''}"[:10]),
                [row["source_file"], *(row["also_in"] or "").splitlines()],
            )
            for row in Table(out, "events").read().to_pylist()
        ]
        holders = {event: [name for name in sorted(files) if event in files[name]] for event in events}
        assert sorted(found) == sorted(entry for entry in holders.items() if entry[1])


def test_events_without_times_are_found_again(run, save, stored):
    run(save("user,item\nann,A\nbob,A\n", "1.csv"))
    assert accounted(run(save("user,item\nann,A\ncy,A\n", "2.csv"))) == [2, 1, 1, 0]
    assert stored("user_id") == ["ann", "bob", "cy"]


def test_late_events_leave_stored_files_alone(out, run, save):
    run(save(log(A=1) + "ann,B,2099-01-01\nann,C,0\n", "1.csv"))
    before = Table(out, "events").open().file_uris()
    assert accounted(run(save(log(Late=1, A=2), "2.csv"))) == [2, 2, 0, 0]
    assert set(before) < set(Table(out, "events").open().file_uris())


@pytest.mark.parametrize("commits", [1, 2, 3, 4])
def test_a_crash_at_any_commit_is_made_good(out, run, save, stored, commits):
    run(save(log(A=1), "1.csv"))
    file = save(log(A=1, B=2) + "ann,C,soon\n", "2.csv")
    ledger, left = Path(out.uri, "_ingest", "files.json"), []

    def crash():
        left.append(ledger.read_bytes())
        if len(left) > commits:
            raise KeyboardInterrupt

    try:
        run(file, before_commit=crash)
    except KeyboardInterrupt:
        assert stored() in (["A"], ["A", "B"])
    ledger.write_bytes(left[-1])  # after the last commit, too, the ledger may not have been written
    assert accounted(run(file))[0] == 3
    assert (stored(), stored("reason", "rejects")) == (["A", "B"], ["bad time"])
    assert stored("also_in") == [file, None]


def test_a_changed_mapping_rereads_what_it_affects(run, save, stored):
    files = save("user,item,event\nann,A,love\n", "1.csv"), save(log(B=1), "2.csv")
    assert run(*files).counts["rows_of_unknown_type"] == 1
    assert accounted(run(*files, set=["input.events.love=cart"])) == [1, 1, 0, 0]
    assert stored("event") == ["cart", "purchase"]


@pytest.mark.parametrize(
    ("text", "message"), [(log(), "0 rows read"), (log(B=1) + "x,,\n" * 50, "50 of the 51")]
)
def test_a_bad_export_changes_nothing(run, save, stored, text, message):
    run(save(log(A=1)))
    with pytest.raises(CobuyError, match=message):
        run(save(text))
    assert (stored(), stored("raw", "rejects")) == (["A"], [])


def test_earlier_files_settle_the_order_of_day_and_month(run, save, stored):
    run(save("user,item,date\nann,A,31/01/2024\n", "1.csv"))
    run(save("user,item,date\nann,A,01/02/2024\n", "2.csv"))
    assert [f"{time:%F}" for time in stored("timestamp")] == ["2024-01-31", "2024-02-01"]


def test_old_events_are_retired_from_the_logs_real_end(run, save, stored):
    run(save(log(A=1, B=10), "1.csv"))
    result = run(save(log(C=2, D=12) + "ann,E,2099-01-01\n", "2.csv"), set=["input.retain_days=5"])
    assert (stored(), result.counts["events_retired"]) == (["B", "D", "E"], 2)
    assert result.counts["events_from_earlier_runs"] == 1


def test_erased_users_are_never_stored_again(out, run, save, stored):
    Erased().adding(["zelda"]).save(out)
    result = run(save(log(A=1) + "zelda,B,2024-05-01\nzelda,B,soon\n1,zelda,B,x\n"))
    assert (accounted(result), result.counts["rejected_erased_user"]) == ([4, 1, 0, 3], 2)
    assert (stored("user_id"), stored("raw", "rejects")) == (["ann"], [None])


@pytest.mark.parametrize("note", ["n" * 100, '"' + "u,fake,\n" * 12 + '"'], ids=["plain", "line breaks"])
def test_a_large_file_is_split_only_where_that_is_safe(run, save, stored, note):
    pairs = [(f"u{number % 997}", f"i{number % 41}") for number in range(50_000)]
    random.Random(0).shuffle(pairs)
    result = run(save("user,item,note\n" + "".join(f"{user},{item},{note}\n" for user, item in pairs)))
    assert accounted(result) == [50_000, 997 * 41, 50_000 - 997 * 41, 0]
    assert stored() == sorted(item for _, item in set(pairs))


def test_a_catalog_table_by_name(spark, run, stored):
    spark.sql("select 'ann' as user, array(named_struct('sku', 'A')) as lines").createOrReplaceTempView(
        "orders"
    )
    run("table:orders")
    assert stored() == ["A"]
    with pytest.raises(CobuyError, match="Cannot read table:nowhere"):
        run("table:nowhere")


def test_dataframes_and_test_files_get_the_same_cleaning(spark, save):
    noon = datetime(2024, 5, 1, 12, tzinfo=UTC)
    frame = spark.createDataFrame(
        [(2**53 + 1, " A", noon)] * 2 + [(1, None, noon)], "visitorid long, sku string, ts timestamp"
    )
    file = save(f"user,item,time\n{2**53 + 1},A,2024-05-01 12:00\n")
    for events, _ in (
        read_frame(frame, Settings()),
        read_sources(spark, locate([file], None, Settings()).events, Settings()),
    ):
        [row] = collect(events, EVENTS).to_pylist()
        assert list(row.values())[:4] == [str(2**53 + 1), "A", "purchase", noon]
    [item] = frame_catalog(spark.sql("select 7 as id, array('a') as tags"), Settings()).to_pylist()
    assert (item["item_id"], item["features"]) == ("7", [("tags", ["a"])])


def days(first, last, rows=40, item="A"):
    """So many purchases on each day, counted from May 1."""
    times = (MAY + timedelta(days=day + row / rows) for day in range(first, last + 1) for row in range(rows))
    return "".join(f"u{time:%H%M},{item},{time:%F %T}\n" for time in times)


def test_a_changed_file_replaces_only_the_period_that_it_covers(out, run, save, stored):
    run(save(log() + days(0, 19)))
    late = "u0000,Late,2024-05-02 00:00:01\n"
    assert "events_replaced" not in run(save(log() + late + days(20, 20))).counts
    assert run(save(log() + days(19, 20, item="Fixed"))).counts["events_replaced"] == 80
    run(save(log() + days(19, 20, item="Fixed")), set=["input.day_first=true"])  # which reads it again
    assert Counter(stored()) == {"A": 19 * 40, "Late": 1, "Fixed": 80}


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        (log() + days(0, 9), log() + days(0, 9, rows=4), "40 rows for a period in which it had 3"),
        ("user,item\n" + "".join(f"u{n},A\n" for n in range(60)), "user,item\nu1,A\n", "lacks 59 of its 60"),
    ],
    ids=["thinned", "without times"],
)
def test_a_changed_file_that_may_be_no_correction_stops_the_run(
    spark, out, run, save, stored, before, after, cause
):
    run(save(before))
    with pytest.raises(CobuyError, match=f"{cause}.*cobuy drop"):
        run(file := save(after))
    assert len(stored()) == before.count("\n") - 1
    drop(spark, out, {file}, lambda: None)
    run(file)
    assert len(stored()) == after.count("\n") - 1


@pytest.mark.parametrize("misdated", [1, 40])
def test_misdated_rows_retire_nothing(run, save, stored, misdated):
    run(save(log() + days(0, 9) + days(365, 365, misdated)), set=["input.retain_days=30"])
    assert len(stored()) == 400 + misdated


def test_retention_never_counts_from_after_the_as_of_time(run, save, stored):
    run(save(log() + days(0, 19, 1)), set=["input.retain_days=5"], as_of=MAY + timedelta(10))
    assert len(stored()) == 16  # from May 5, which is five days before the last event that counts


def test_a_lost_ledger_stops_the_run(out, run, save):
    run(file := save(log(A=1)))
    (out / "_ingest").delete()
    with pytest.raises(CobuyError, match=r"files\.json is missing"):
        run(file)
