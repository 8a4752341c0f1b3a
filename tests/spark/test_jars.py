import hashlib
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from cobuy.errors import CobuyError
from cobuy.spark import jars

TOOL = ["com.example:tool:1.0"]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A Maven repository on loopback. Returns the one jar that it serves."""
    jar = tmp_path / "maven/com/example/tool/1.0/tool-1.0.jar"
    jar.parent.mkdir(parents=True)
    jar.write_bytes(b"classes")
    jar.with_suffix(".jar.sha1").write_text(f"{hashlib.sha1(b'classes').hexdigest()}  {jar.name}\n")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("COBUY_MAVEN", f"http://127.0.0.1:{server.server_port}/maven/")
        monkeypatch.setenv("COBUY_JARS", str(tmp_path / "jars"))
        yield jar
        server.shutdown()


def test_a_jar_comes_from_the_mirror_once(mirror, tmp_path):
    assert jars.jars(TOOL) == [tmp_path / "jars/tool-1.0.jar"]
    mirror.unlink()
    [jar] = jars.jars(TOOL)
    assert jar.read_bytes() == b"classes"
    assert jar.stat().st_mode & 0o044 == 0o044


@pytest.mark.parametrize("spoil", [lambda jar: jar.write_bytes(b"clas"), lambda jar: jar.unlink()])
def test_a_damaged_or_missing_jar_is_reported_and_not_kept(mirror, tmp_path, spoil):
    spoil(mirror)
    with pytest.raises(CobuyError, match=r"(?s)lacks tool-1\.0\.jar.*COBUY_MAVEN.*COBUY_JARS"):
        jars.jars(TOOL)
    assert not list(tmp_path.glob("jars/*"))


def test_a_password_in_the_mirrors_address_is_refused_without_repeating_it(mirror, monkeypatch):
    monkeypatch.setenv("COBUY_MAVEN", "http://ann:hunter2@127.0.0.1:1/maven")
    with pytest.raises(CobuyError, match="netrc") as refusal:
        jars.jars(TOOL)
    assert "hunter2" not in str(refusal.value)


@pytest.fixture
def delta_for(monkeypatch):
    def coordinates(spark, delta):
        monkeypatch.setattr("pyspark.__version__", spark)
        monkeypatch.setattr(jars, "version", {"delta-spark": delta}.get)
        return jars.delta()

    return coordinates


@pytest.mark.parametrize(
    ("spark", "delta", "artifact"),
    [
        ("3.5.3-amzn-0", "3.3.3", "delta-spark_2.12"),
        ("3.5.10", "3.3.4", "delta-spark_2.12"),
        ("4.0.1", "4.2.0", "delta-spark_4.0_2.13"),
        ("4.1.4", "4.4.1", "delta-spark_4.1_2.13"),
    ],
)
def test_deltas_jars_follow_the_installed_package(delta_for, spark, delta, artifact):
    assert delta_for(spark, delta) == [f"io.delta:{artifact}:{delta}", f"io.delta:delta-storage:{delta}"]


@pytest.mark.parametrize(
    ("spark", "delta", "remedy"),
    [("3.5.2", "3.3.3", "Spark 3.5.3 to"), ("3.5.5", "4.4.1", "~=3.3"), ("4.1.4", "3.3.3", "~=4.1")],
)
def test_versions_that_do_not_work_together_are_refused(delta_for, spark, delta, remedy):
    with pytest.raises(CobuyError, match=remedy):
        delta_for(spark, delta)
