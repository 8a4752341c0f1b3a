import os
import runpy
import subprocess
import sys
from ipaddress import ip_address
from pathlib import Path

import pyspark
import pytest

from cobuy.cli import main


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="reads Linux's socket tables")
def test_local_mode_listens_on_loopback_only(spark):
    spark.range(1).count()
    pids = [os.getpid(), spark.sparkContext._gateway.proc.pid]
    ours = {fd.resolve().name for pid in pids for fd in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [
        line.split() for file in Path("/proc/net").glob("tcp*") for line in file.read_text().splitlines()[1:]
    ]
    listening = [row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in ours]
    assert listening
    for text in listening:  # little-endian words
        address = ip_address(b"".join(bytes.fromhex(text[i : i + 8])[::-1] for i in range(0, len(text), 8)))
        assert (getattr(address, "ipv4_mapped", None) or address).is_loopback, address


def test_local_mode_writes_no_checksum_files(spark, tmp_path):
    spark.range(1).write.parquet(str(tmp_path / "rows"))
    assert {file.suffix for file in (tmp_path / "rows").iterdir()} == {"", ".parquet"}


@pytest.mark.slow
def test_delta_works_for_a_caller_whose_session_lacks_it(tmp_path):
    program = Path(__file__).with_name("callers_program.py")
    done = subprocess.run([sys.executable, program, tmp_path], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]


def test_under_spark_submit_delta_joins_a_users_own_extensions(tmp_path):
    (tmp_path / "job.py").write_text(
        "from cobuy.spark.session import session\n"
        "with session() as spark:\n"
        "    print(spark.conf.get('spark.sql.extensions'))\n"
        "    spark._jsparkSession.sessionState().sqlParser().parsePlan('VACUUM events')\n"
    )
    home, own = Path(pyspark.__file__).parent, "com.example.Rules"  # Spark skips one that it cannot find
    flags = ["--master", "local[1]", "-c", f"spark.sql.extensions={own}", "-c", "spark.ui.enabled=false"]
    env = os.environ | {"SPARK_HOME": str(home), "PYSPARK_PYTHON": sys.executable}
    command = [home / "bin/spark-submit", *flags, "job.py"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]
    assert f"{own},io.delta.sql.DeltaSparkSessionExtension" in done.stdout


@pytest.mark.parametrize("job", ["cli", "ingest", "graph", "similarity", "recommend", "evaluate", "publish"])
def test_a_job_raises_system_exit_only_on_failure(job, monkeypatch):
    script = str(Path(__file__).parents[2] / "jobs" / f"{job}.py")
    monkeypatch.setattr("cobuy.cli.main", lambda *_: 0)
    runpy.run_path(script)
    monkeypatch.setattr("cobuy.cli.main", lambda *_: 3)
    with pytest.raises(SystemExit, match="3"):
        runpy.run_path(script)


def test_doctor_passes_a_sound_machine(spark, out, capsys):
    assert main(["doctor", "--out", str(out)]) == 0
    report = capsys.readouterr().out
    for subject in ("kernels", "shared storage", "Delta"):
        assert f"ok    {subject}" in report
    assert not any(info.is_file for info in out.listing(recursive=True).values())


def test_doctor_names_each_fault_with_its_remedy(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    (tmp_path / "file").touch()
    assert main(["doctor", "--out", str(tmp_path / "file" / "out")]) == 2
    report = capsys.readouterr().out
    assert "FAIL  write access" in report
    assert "FAIL  Java" in report
    assert "Install Java 17" in report
