"""publish.database, on the Hive metastore that Spark embeds."""

import sys
from pathlib import Path

import pyspark
import pytest

from cobuy.spark.jars import jars
from commands import QUICK

pytestmark = pytest.mark.slow
SPARK = Path(pyspark.__file__).parent


@pytest.mark.before_release
def test_another_application_finds_the_latest_run_by_name(lab, events):
    env = {"SPARK_HOME": str(SPARK), "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    hive = ["--master", "local[2]", "--conf", "spark.sql.catalogImplementation=hive"]
    submit = [SPARK / "bin/spark-submit", *hive, lab.repository / "jobs/cli.py"]
    for words in (
        ["run", "--events", events, *QUICK, "--set", "publish.database=shop"],
        ["republish", "--set", "recommend.k=2"],
    ):
        lab.run(*submit, *words, "--out", lab.folder / "out", env=env)

    delta = {
        "extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    }
    flags = [word for key, value in delta.items() for word in ("--conf", f"spark.sql.{key}={value}")]
    query = "select 'found', count(*), max(rank) from shop.recommendations; describe detail shop.items"
    answer = lab.run(
        SPARK / "bin/spark-sql", *hive, *flags, "--jars", ",".join(map(str, jars())), "-e", query, env=env
    ).stdout
    assert "found\t800\t2" in answer
    assert "spark_catalog.shop.items" in answer
