import csv
import gzip
import io
import json
import uuid
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cobuy.errors import CobuyError
from cobuy.ingest.readers import delimited

CLEAN = "user_id,item_id,event\nann,A,view\nbob,é,purchase\n"
ROWS = [("ann", "A", "view"), ("bob", "é", "purchase")]


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.replace(",", mark) for mark in (";", "\t", "|", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", "\n,,\n", "\n  \n", ",,\n")),
        CLEAN.replace("\n", "\r\n", 1),
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        "\ufeffsep=;\n" + CLEAN.replace(",", ";"),
        "Sales by user, item and day,,\nPrinted Monday\n\n" + CLEAN,
        CLEAN.replace("user_id,item_id,event", "Customer ID,PRODUCT-ID,EventType").replace("view", "VIEW"),
        '"event","item_id","user_id",note\n"view","A","ann","a, ""b""\nc"\npurchase,é,bob,5" nail\n',
        CLEAN + CLEAN,
    ],
)
def test_ordinary_ways_to_save_a_log_give_the_same_events(read_log, text):
    log = read_log(text)
    assert log.rows("user_id item_id event") == ROWS
    assert not log.report.faulty


def test_gzip_and_other_encodings(read_log):
    assert read_log(gzip.compress(CLEAN.encode()), name="log.CSV.GZ").rows("user_id item_id event") == ROWS
    for encoding in ("utf-16", "cp1252"):
        assert (
            read_log(CLEAN.encode(encoding), f"input.encoding={encoding}").rows("user_id item_id event")
            == ROWS
        )


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN.encode("cp1252"), "log.csv", "not valid UTF-8.*input.encoding"),
        (CLEAN.encode() * 2000 + b"cy,B,view,\xff\n", "log.csv", "not valid UTF-8"),
        (CLEAN.encode("utf-16"), "log.csv", "input.encoding=utf-16"),
        (gzip.compress(CLEAN.encode() * 9000)[:-40], "log.csv.gz", "Cannot read"),
        (CLEAN + 'cy,"B,view\ndi,C,view\n', "log.csv", "quote in 'cy,\"B"),
        (CLEAN + 'cy,B,"view\ndi,C,view\n', "log.csv", "not closed"),
        (CLEAN + 'cy,"B,view\ndi,C,view\ned,"D",view\n', "log.csv", "not closed"),
        (CLEAN + "cy," + "B" * 2**20 + ",view\n", "log.csv", "limit of 1 MiB"),
        ("x" * 2**21, "log.csv", "limit of 1 MiB"),
        ("ts,kunde,sku\n1,2,3\n", "log.csv", "no user column. Its columns are ts, kunde, sku.*columns.user"),
        ("user_id,customer_id,sku\n1,2,3\n", "log.csv", "user_id and customer_id"),
        ("user,item,item\n1,2,3\n", "log.csv", "two columns named item"),
        ("1,2,3\n4,5,6\n", "log.csv", "input.header"),
        ('[{"user": 1, "item": 2}]', "log.json", "one object on each line"),
        (b"PK\x03\x04", "log.xlsx", "Save it as CSV"),
        (b"PAR1 and no more", "log.parquet", "Cannot read"),
        ("\n", "log.csv", "empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(read_log, content, name, message):
    with pytest.raises(CobuyError, match=message) as raised:
        read_log(content, name=name)
    assert name in str(raised.value)


@given(st.lists(st.tuples(*[st.text('a,"\n\r é', max_size=5)] * 2), max_size=8), st.integers(1, 4))
def test_blocks_may_end_inside_quoted_fields(rows, lines_per_block):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    lines = text.getvalue().encode().splitlines(keepends=True)
    blocks = [b"".join(lines[at : at + lines_per_block]) for at in range(0, len(lines), lines_per_block)]
    parsed = delimited.parse(blocks, delimited.Header(("a", "b"), ",", 0))
    assert [(row["a"], row["b"]) for table, _ in parsed for row in table.to_pylist()] == rows


def test_ids_stay_text(read_log):
    ids = ["007", "7", "NA", "null", "7.0", str(uuid.UUID(int=1)), str(2**53 + 1)]
    log = read_log("user,item\n" + "".join(f"{id}, {id} \n" for id in ids))
    assert set(log.rows()) == {(id, id) for id in ids}


def test_ids_that_pandas_wrote_as_floats_are_whole(read_log):
    text = ",user,item,order\n0,17850.0,10.0,1\n1,,20.0,2\n"
    assert read_log(text).rows() == [("17850", "10"), (None, "20")]
    assert read_log(text, "input.trim_float_ids=false").rows()[0] == ("17850.0", "10.0")


def test_json_lines_keep_numbers_as_written_and_find_late_fields(read_log, tmp_path):
    early = [{"user": {"id": 2**53 + 1}, "product_id": 7, "padding": "x" * 2000}] * 600
    late = [{"user": {"id": "ann"}, "product_id": "007", "order_id": 5}]
    log = read_log("\n".join(map(json.dumps, early + late)) + "\n{oops\n", name="log.jsonl")
    assert log.rows("user_id item_id basket_id") == [("9007199254740993", "7", None), ("ann", "007", "5")]
    assert log.rejects == [("malformed row", "{oops")]
    named = read_log(tmp_path / "log.jsonl", "columns.basket=none", "columns.quantity=order_id")
    assert named.rows("basket_id quantity") == [(None, 5), (None, None)]


def test_parquet_of_any_types(read_log, tmp_path):
    columns = {
        "user_id": [17850.0, None],
        "item_id": pa.array([2**53 + 1, 7]),
        "event": pa.array(["buy", "buy"]).dictionary_encode(),
        "date": [date(2024, 5, 1), None],
        "order_id": pa.array([uuid.UUID(int=1).bytes] * 2, pa.uuid()),
        "qty": pa.array([1, -2], pa.int8()),
    }
    pq.write_table(pa.table(columns), tmp_path / "log.parquet")
    log = read_log(tmp_path / "log.parquet")
    assert log.rows("user_id item_id event quantity") == [
        ("17850", str(2**53 + 1), "purchase", 1),
        (None, "7", "return", -2),
    ]
    assert log.times() == ["2024-05-01 00:00:00", None]
    assert log.rows("basket_id")[0] == (str(uuid.UUID(int=1)),)


def test_any_nested_field_can_be_mapped(read_log, tmp_path):
    properties = pa.array([[("code", "A")]], pa.map_(pa.string(), pa.string()))
    pq.write_table(pa.table({"who": [{"key": "ann"}], "properties": properties}), tmp_path / "log.parquet")
    log = read_log(tmp_path / "log.parquet", "columns.user=who.key", "columns.item=properties.code")
    assert log.rows() == [("ann", "A")]


def test_folders_globs_and_partitions(read_log, save, tmp_path):
    save("user,item\nann,A\n", "logs/event=view/dt=2024-05-01/part-0.csv")
    save("item,user\nB,bob\n", "logs/event=buy/dt=2024-05-02/part-0.csv")
    for other in ("_SUCCESS", "README.txt", ".part-0.csv.crc"):
        save("no data", f"logs/{other}")
    for path in ("logs", "logs/*/*/*.csv", "logs/**/part-?.csv", "logs/../logs/"):
        log = read_log(tmp_path / path)
        assert log.rows("user_id item_id event") == [("ann", "A", "view"), ("bob", "B", "purchase")]
        assert log.times() == ["2024-05-01 00:00:00", "2024-05-02 00:00:00"]
    with pytest.raises(CobuyError, match="no files at"):
        read_log(tmp_path / "logs/*.tsv")
