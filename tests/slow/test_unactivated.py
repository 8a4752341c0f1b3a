"""The API from a virtual environment that is not activated, where `python3` is another Python."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
PROGRAM = """
from pyspark.sql import SparkSession
from cobuy import api
spark = SparkSession.builder.master("local[1]").config("spark.sql.shuffle.partitions", 1).getOrCreate()
events = spark.sql("values ('ann', 'tea'), ('ann', 'pot'), ('cy', 'tea') as t(user, item)")
print(api.fit(events, settings={"model.name": "item"}).recommendations().first().item_id)
"""


def fit(**variables):
    bare = str(Path(sys.base_prefix, "bin"))
    path = [folder for folder in os.environ["PATH"].split(os.pathsep) if not folder.startswith(sys.prefix)]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYSPARK_")}
    env |= {"PATH": os.pathsep.join([bare, *path]), "SPARK_LOCAL_IP": "127.0.0.1"} | variables
    return subprocess.run([sys.executable, "-c", PROGRAM], env=env, capture_output=True, text=True)


def test_a_local_session_works():
    assert (done := fit()).stdout.split()[-1:] == ["pot"], done.stderr[-3000:]


def test_a_python_without_cobuy_gets_the_remedy():
    assert "set PYSPARK_PYTHON" in fit(PYSPARK_PYTHON=str(Path(sys.base_prefix, "bin/python3"))).stderr
