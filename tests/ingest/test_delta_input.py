from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake


@pytest.fixture
def table(tmp_path):
    return tmp_path / "source"


def rows(*items, event="page view"):
    return pa.table({"user": ["ann"] * len(items), "item": items, "event": [event] * len(items)})


def test_appended_rows_alone_are_read_and_deleted_ones_leave(run, stored, table):
    write_deltalake(table, rows("A", "B"), partition_by="event")
    run(table)
    write_deltalake(table, rows("C"), mode="append")
    assert run(table).counts["rows_read"] == 1
    DeltaTable(table).delete("item = 'A'")
    run(table)
    assert (stored(), stored("event")) == (["B", "C"], ["view", "view"])
    assert run(table).counts["rows_read"] == 0


def test_a_partition_folder_leaves_out_removed_files_and_other_partitions(run, stored, table):
    write_deltalake(table, rows("Old"), partition_by="event")
    write_deltalake(table, pa.concat_tables([rows("New"), rows("Other", event="cart")]), mode="overwrite")
    run(next(table.glob("event=page*")))
    assert (stored(), stored("event")) == (["New"], ["view"])


def test_a_row_from_before_the_event_column_is_no_purchase(run, stored, table):
    write_deltalake(table, rows("A").drop_columns("event"))
    write_deltalake(table, rows("B"), mode="append", schema_mode="merge")
    run(table)
    assert (stored(), stored("reason", "rejects")) == (["B"], ["no event type"])


def test_a_shallow_clone_opens_without_the_rows_behind_deletion_vectors(spark, run, stored, table, tmp_path):
    frame = spark.createDataFrame([("ann", "A"), ("ann", "B")], "user string, item string").coalesce(1)
    frame.write.format("delta").option("delta.enableDeletionVectors", "true").save(str(table))
    spark.sql(f"delete from delta.`{table}` where item = 'A'")
    spark.sql(f"create table delta.`{tmp_path}/clone` shallow clone delta.`{table}`")
    run(tmp_path / "clone")
    assert stored() == ["B"]


@pytest.mark.parametrize("format", ["delta", "parquet"])
def test_int96_times_keep_their_instant(spark, run, stored, table, format):
    noon = datetime(2024, 5, 1, 12, tzinfo=UTC)
    pq.write_to_dataset(
        rows("A").append_column("time", pa.array([noon])),
        table,
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    )
    if format == "delta":
        spark.sql(f"convert to delta parquet.`{table}`")
    run(table, set=["input.timezone=Asia/Tokyo"])
    assert stored("timestamp") == [noon]
