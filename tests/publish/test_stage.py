import subprocess
import sys

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from cobuy.errors import CobuyError, GateError
from cobuy.operate.writing import writing
from cobuy.publish.stage import amend
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.location import Location
from cobuy.tables import ITEM_GROUPS

BROKEN = [{"user_id": "ann", "rank": 2, "item_id": "cup", "score": 1.0}]


def test_the_runs_row_names_one_runs_tables(shop):
    shop.ingest(["ann"])
    shop.run("mon")
    shop.run("tue")
    served = shop.served()
    assert {"events", "rejects", "edges", "recommendations", "metrics"} <= set(served)
    assert {row["run_id"] for row in served["recommendations"] + served["popular_items"]} == {"tue"}
    assert shop.column("metrics", "run_id") == ["mon", "tue"]


def test_publishing_or_running_an_id_again_doubles_nothing(shop):
    shop.run("mon")
    before = runs.served(shop.out)
    shop.publish("mon")
    assert runs.history(shop.out) == [before]
    shop.run("mon", users=["cat"])
    assert shop.statuses() == [("mon", "published")]
    assert shop.column("recommendations", "user_id") == ["cat", "cat"]
    assert shop.column("metrics", "run_id") == ["mon"]


def test_old_rows_never_pass_for_new(shop):
    shop.run("mon")
    shop.run("tue", similar_users=None, recommendations=[], metrics=None)
    assert shop.column("similar_users", "run_id") == shop.column("recommendations", "run_id") == []
    assert "similar_users" not in runs.served(shop.out).versions


def test_a_failed_gate_changes_nothing_served_and_is_recorded_once(shop):
    shop.run("mon")
    before = shop.served()
    shop.stage("tue", recommendations=BROKEN)
    for _ in range(2):
        with pytest.raises(GateError, match="1 rows of recommendations break the ranks"):
            shop.publish("tue")
    assert shop.served() == before
    assert set(shop.column("recommendations", "run_id")) == {"mon"}
    assert shop.statuses() == [("mon", "published"), ("tue", "failed")]


def test_force_publishes_and_is_recorded(shop):
    with pytest.raises(GateError):
        shop.run("mon", recommendations=BROKEN)
    assert Table(shop.out, "metrics").version() == 0
    with pytest.raises(CobuyError, match="has passed its gates"):
        runs.served(shop.out)
    shop.publish("mon", force=True)
    (run,) = runs.history(shop.out)
    assert (run.status, run.forced, run.gates[0]["passed"]) == ("published", True, False)


def test_amended_tables_join_the_served_run(shop):
    shop.run("mon")
    groups = pa.Table.from_pylist([{"item_id": "tea", "group_id": 1, "run_id": "mon"}], ITEM_GROUPS)
    with writing(shop.out) as writer:
        amend(writer, "mon", {"item_groups": groups})
        with pytest.raises(CobuyError, match="not the one"):
            amend(writer, "sun", {"item_groups": groups})
    assert shop.statuses() == [("mon", "published")]
    assert [len(shop.served()[name]) for name in ("item_groups", "recommendations", "metrics")] == [1, 4, 1]


def test_a_newer_format_is_refused_by_readers_and_writers(shop):
    shop.run("mon")
    table = Table(shop.out, "runs")
    write_deltalake(
        table.location.uri,
        pa.Table.from_pylist([{"run_id": "future", "format_version": 3}], table.schema),
        mode="append",
    )
    for attempt in (lambda: runs.served(shop.out), lambda: shop.run("tue")):
        with pytest.raises(CobuyError, match=r"has format 3.*upgrade"):
            attempt()


def test_credentials_in_a_setting_stay_out_of_runs(shop):
    shop.run("mon", settings={"evaluate.test": "s3://key:hunter2@logs/test.csv?X-Amz-Signature=hunter2"})
    assert runs.served(shop.out).settings["evaluate"]["test"] == "s3://***@logs/test.csv?***"


def test_someone_elses_folder_is_never_taken_for_a_table(shop):
    (shop.out / "events" / "export.parquet").write_parquet(pa.table({"user": ["ann"]}))
    with pytest.raises(CobuyError, match="data that cobuy did not write"):
        shop.publish("mon")


def test_a_path_that_delta_would_misread_is_refused(tmp_path):
    with pytest.raises(CobuyError, match="%20"), writing(Location.of(tmp_path / "my%20shop")):
        pass


def test_rollback_vacuum_and_doctor_start_without_pyspark():
    modules = "cobuy.operate.writing, cobuy.operate.rollback, cobuy.operate.vacuum, cobuy.operate.doctor"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; sys.exit('pyspark' in sys.modules)"], check=True
    )


def test_registered_names_follow_their_tables(spark, shop, tmp_path):
    spark.sql(f"CREATE DATABASE IF NOT EXISTS shop LOCATION '{tmp_path}/warehouse'")
    try:
        for run_id in ("mon", "tue"):
            shop.run(run_id, settings={"publish.database": "shop"})
        assert {row.run_id for row in spark.table("shop.recommendations").collect()} == {"tue"}
    finally:
        spark.sql("DROP DATABASE shop CASCADE")
