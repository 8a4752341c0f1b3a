"""What takes over on a Spark that lacks a private name."""

import ast
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import cobuy
from cobuy.engine.blocks import Engine
from cobuy.errors import CobuyError
from cobuy.spark import arrow, internals
from cobuy.spark.session import add_jars
from cobuy.spark.share import LARGE, Shared

ROWS = pa.table(
    {
        "id": [2**53 + 1, None],
        "name": ["tea", None],
        "at": pa.array([datetime(2024, 1, 2, tzinfo=UTC), None], pa.timestamp("us", "UTC")),
    }
)


@pytest.fixture
def without(monkeypatch):
    """Hides names from cobuy alone, since PySpark's public calls go on using them. Each must be asked for."""
    hidden, asked = set(), set()

    def private(owner, name):
        asked.add(name)
        return None if name in hidden else getattr(owner, name, None)

    monkeypatch.setattr(internals, "_private", private)
    yield lambda *names: hidden.update(names)
    assert hidden <= asked


def test_no_other_module_uses_a_private_name_of_sparks():
    others = {"_collect_as_arrow", "_ensure_initialized", "_gateway", "_path", "_reserialize", "_sc"}
    jvm_handles = {"_jbroadcast", "_jc", "_jconf", "_jdf", "_jrdd", "_jsc", "_jsparkSession", "_jvm"}
    users = {
        file.name
        for file in Path(cobuy.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if (isinstance(node, ast.Attribute) and node.attr in others | jvm_handles)
        or (isinstance(node, ast.Constant) and node.value in others | jvm_handles)
    }
    assert users == {"internals.py"}


@pytest.mark.parametrize("names", [(), ("_collect_as_arrow",), ("_collect_as_arrow", "_jdf")])
def test_rows_reach_the_driver_exactly(spark, without, names):
    without(*names)
    assert arrow.collect(arrow.from_table(spark, ROWS), ROWS.schema) == ROWS


def test_blocks_still_line_up(spark, without):
    without("_reserialize")
    ranges = Engine.of(spark).axis_of([2, 3]).ranges()
    sums, lengths = ranges.map(sum).persist(), ranges.map(len).persist()
    assert sums.map(lambda total, count: total / count, lengths).collect() == [0.5, 3]


def test_a_broadcast_is_copied_where_it_cannot_be_mapped(spark, without):
    without("_path")
    assert Shared(spark.sparkContext, np.ones(LARGE, np.uint8)).value.sum() == LARGE


def test_a_broadcast_that_cannot_be_watched_keeps_its_file(spark, without):
    without("_jbroadcast")
    first, _ = (Shared(spark.sparkContext, np.ones(LARGE, np.uint8)) for _ in range(2))
    assert first.value.sum() == LARGE


def test_a_jar_is_sent_by_sql(spark, without, tmp_path_factory):
    without("_jsc")
    jar = tmp_path_factory.mktemp("jars") / "sent by sql.jar"
    zipfile.ZipFile(jar, "w").close()
    internals.send_jar(spark, jar.as_uri())
    assert "sql.jar" in str(spark.sql("LIST JARS").collect())


def test_a_frame_changes_session_through_python(spark, without):
    without("_jdf")
    moved = internals.in_session(spark, spark.newSession().range(2))
    assert moved.sparkSession is spark
    assert [row.id for row in moved.collect()] == [0, 1]


@pytest.mark.parametrize("name", ["_jvm", "_jsparkSession"])
def test_a_session_without_a_jvm_is_refused_with_the_remedy(spark, without, name):
    without(name)
    with pytest.raises(CobuyError, match="without Spark Connect"):
        add_jars(spark)


def test_a_session_that_cannot_be_copied_is_told_what_to_set(spark):
    with pytest.raises(CobuyError, match=r"Start it with spark\.sql\.extensions=java\.lang\.Object, a=b"):
        internals.copy_session(spark, {"a": "b"}, ["java.lang.Object"])


def test_spark_starts_by_a_first_context():
    code = """
from cobuy.spark import internals, session
internals._private = lambda owner, name: None if name == "_ensure_initialized" else getattr(owner, name, None)
with session.session() as spark:
    assert spark.conf.get("spark.sql.session.timeZone") == "UTC"
    assert spark.sparkContext.range(3).sum() == 3
"""
    subprocess.run([sys.executable, "-c", code], check=True)
