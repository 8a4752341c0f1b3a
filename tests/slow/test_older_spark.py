"""The quick tests on the Sparks that managed platforms run."""

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("spark_version", ["3.5", "4.0"])
@pytest.mark.before_release
def test_the_quick_tests_pass(lab, spark_version):
    name = f"spark-{spark_version}"
    lab.python(name, f"pyspark=={spark_version}.*")
    delta = "delta-spark<4" if spark_version == "3.5" else "delta-spark"
    python = lab.python(name, "--editable", ".", "--group", "dev", delta) / "bin/python"
    kept = lab.run(python, "-c", "import pyspark; print(pyspark.__version__)").stdout
    assert kept.startswith(spark_version), "installing cobuy replaced the platform's pyspark"
    pytest_run = [python, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    lab.run(*pytest_run, cwd=lab.repository, env={"PYSPARK_PYTHON": str(python)})
