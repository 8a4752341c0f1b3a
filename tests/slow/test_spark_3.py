"""The least Spark, on Python 3.12 if micromamba can install it. test_older_spark.py runs all the quick tests."""

import shutil
import sys

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def python(lab):
    """cobuy, installed over a platform's pyspark as docs/deploying.md says."""
    interpreter = lab.program("python=3.12", "python3.12") if shutil.which("micromamba") else sys.executable
    lab.python("least-spark", "pyspark==3.5.3", interpreter=interpreter)
    prefix = lab.python("least-spark", "--editable", ".", "delta-spark<4", interpreter=interpreter)
    kept = lab.run(prefix / "bin/python", "-c", "import pyspark; print(pyspark.__version__)").stdout
    assert kept.strip() == "3.5.3", "installing cobuy replaced the platform's pyspark"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", str(prefix / "bin/python"))
        yield prefix / "bin/python"


def test_a_whole_run_gives_the_lists_of_the_newest_spark(lab, python, events, local_out):
    lab.run(python, "-m", "cobuy", "run", "--events", events, "--out", lab.folder / "out")
    assert lab.lists(lab.folder / "out") == lab.lists(local_out)


def test_delta_works_for_a_caller_whose_session_lacks_it(lab, python):
    lab.run(python, lab.repository / "tests/spark/callers_program.py", lab.folder)
