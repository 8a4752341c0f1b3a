import os
from ipaddress import ip_address
from pathlib import Path

import pytest

from cobuy.cli import main
from cobuy.errors import CobuyError
from cobuy.spark import jars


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


def test_jars_can_come_from_a_folder(tmp_path, monkeypatch):
    names = [jar.name for jar in jars.jars()]
    monkeypatch.setattr(jars, "_MAVEN_CENTRAL", (tmp_path / "unreachable").as_uri())
    monkeypatch.setenv("COBUY_JARS", str(tmp_path))
    for name in names[1:]:
        (tmp_path / name).touch()
    with pytest.raises(CobuyError, match=f"lacks {names[0]}.*COBUY_JARS"):
        jars.jars()
    (tmp_path / names[0]).touch()
    assert jars.jars() == [tmp_path / name for name in names]


def test_doctor_passes_a_sound_machine(spark, out, capsys):
    assert main(["doctor", "--out", str(out)]) == 0
    assert "ok    shared storage" in capsys.readouterr().out


def test_doctor_names_each_fault_with_its_remedy(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    (tmp_path / "file").touch()
    assert main(["doctor", "--out", str(tmp_path / "file" / "out")]) == 2
    report = capsys.readouterr().out
    assert "FAIL  write access" in report
    assert "FAIL  Java" in report
    assert "Install Java 17" in report
