"""A user's own Delta commands, between two runs, change no result."""

import json
import shutil

import pytest
from deltalake import DeltaTable

from cobuy.store.delta import Table
from cobuy.store.location import Location
from cobuy.tables import PERSONAL
from commands import QUICK, cobuy, lists, read, write_days

TABLES = ("events", "recommendations", "edges", "runs")
SECRET = "shopper-00"  # the least id, which statistics would hold

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def base(spark, tmp_path_factory):
    """Two runs, and a third export that overlaps the second and has not been read."""
    folder = tmp_path_factory.mktemp("base")
    for run_id, days in {"mon": (0, 3), "tue": (4, 5)}.items():
        write_days(folder / "logs" / f"{run_id}.csv", *days)
        assert (
            cobuy("run", "--events", folder / "logs", "--out", folder / "out", "--run-id", run_id, *QUICK)
            == 0
        )
    write_days(folder / "logs" / "wed.csv", 5, 6)
    return folder


def carry_on(base, out):
    """The results of showing, rolling back, erasing and running again."""
    assert cobuy("show", "user", "shopper-01", "--out", out) == cobuy("rollback", "--out", out) == 0
    restored = lists(out)
    assert cobuy("forget", SECRET, "--out", out) == 0
    assert cobuy("run", "--events", base / "logs", "--out", out, *QUICK) == cobuy("vacuum", "--out", out) == 0
    return restored, lists(out), sorted(read(out, "events"), key=str)


@pytest.fixture(scope="module")
def untouched(base):
    return carry_on(base, shutil.copytree(base / "out", base / "untouched"))


@pytest.fixture
def copy(base, out):
    return shutil.copytree(base / "out", out.uri)


def sql(spark, out, *commands, tables=("events",)):
    for table in tables:
        for command in commands:
            spark.sql(command.format(f"delta.`{out}/{table}`"))


def vacuum(out):
    for table in TABLES:
        DeltaTable(f"{out}/{table}").vacuum(0, dry_run=False, enforce_retention_duration=False)


def by_delta_rs(spark, out):
    for table in TABLES:
        DeltaTable(f"{out}/{table}").optimize.compact()
    vacuum(out)


def with_features(spark, out):
    features = "'delta.enableDeletionVectors' = true, 'delta.enableChangeDataFeed' = true"
    sql(spark, out, f"alter table {{}} set tblproperties ({features})", tables=TABLES)
    sql(spark, out, f"delete from {{}} where user_id = '{SECRET}'", tables=TABLES[:2])


def clustered(spark, out):
    statistics = "alter table {} set tblproperties ('delta.dataSkippingStatsColumns' = 'user_id,item_id')"
    sql(spark, out, statistics, "alter table {} cluster by (user_id)", "optimize {}", tables=TABLES[:2])


def restored(spark, out):
    sql(spark, out, "restore table {} to version as of 0", tables=TABLES[:2])


@pytest.mark.parametrize(
    "maintain",
    [
        by_delta_rs,
        with_features,
        *(pytest.param(each, marks=pytest.mark.before_release) for each in (clustered, restored)),
    ],
)
def test_maintenance_changes_no_result_and_hides_no_one_from_erasure(
    spark, shop, base, untouched, copy, maintain
):
    maintain(spark, copy)
    assert carry_on(base, copy) == untouched
    assert shop.files_holding(SECRET) == []
    if maintain is clustered:
        assert spark.sql(f"describe detail delta.`{copy}/recommendations`").first().clusteringColumns == [
            "user_id"
        ]


@pytest.mark.parametrize("vectors", [True, pytest.param(False, marks=pytest.mark.before_release)])
def test_deleted_events_stay_deleted(spark, base, copy, vectors):
    setting = f"alter table {{}} set tblproperties ('delta.enableDeletionVectors' = {vectors})"
    sql(spark, copy, setting, "delete from {} where timestamp < '2024-03-03'")
    assert cobuy("run", "--events", base / "logs", "--out", copy, *QUICK) == 0
    assert len(read(copy, "events")) == 5 * 60
    assert min(row["first_at"] for row in read(copy, "edges")).day == 3


def test_a_restore_does_not_bring_a_dropped_file_back(spark, base, copy):
    assert cobuy("drop", "tue.csv", "--out", copy) == 0
    sql(spark, copy, "restore table {} to version as of 1")
    assert cobuy("ingest", "--out", copy, "--run-id", "r") == 0
    assert len(read(copy, "events")) == 4 * 60


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        ("set tblproperties ('delta.appendOnly' = true)", "'delta.appendOnly' = 'false'"),
        ("set tblproperties ('delta.enableTypeWidening' = true)", "DROP FEATURE typeWidening"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(spark, base, copy, capsys, change, remedy):
    sql(spark, copy, f"alter table {{}} {change}", tables=["recommendations"])
    assert cobuy("run", "--events", base / "logs", "--out", copy, *QUICK) == 2
    assert remedy in capsys.readouterr().err
    assert len(read(copy, "events")) == 6 * 60


def test_the_tables_are_ordinary_and_their_logs_know_no_user(base):
    for name in TABLES:
        table = Table(Location.of(base / "out"), name)
        [commit] = table.open().history(1)
        assert commit["operationParameters"]["mode"] == ("Append" if name == "events" else "Overwrite")
        actions = map(
            json.loads, (base / "out" / name / "_delta_log" / f"{1:020}.json").read_text().splitlines()
        )
        counted = {
            column
            for action in actions
            if "add" in action
            for column in json.loads(action["add"]["stats"])["nullCount"]
        }
        assert counted >= {"item_id", "timestamp", "rank", "src", "status"} & set(table.schema.names)
        assert not counted & set(PERSONAL)
