"""A file stands where each folder would be, since permissions do not stop root."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cobuy
from cobuy.spark import jars
from cobuy.spark.cache import writable_cache_folder


@pytest.fixture
def private(tmp_path, monkeypatch):
    """Where the cache should go, now that HOME cannot be written."""
    (tmp_path / "home").touch()
    for name in ("COBUY_CACHE", "COBUY_JARS", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("COBUY_MAVEN", "http://127.0.0.1:1")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return tmp_path / f"cobuy-{os.geteuid()}"


def test_kernels_compile_where_neither_the_install_nor_home_can_be_written(private, tmp_path):
    install = tmp_path / "install"
    shutil.copytree(
        Path(cobuy.__file__).parent, install / "cobuy", ignore=shutil.ignore_patterns("__pycache__")
    )
    (install / "cobuy/engine/kernels/__pycache__").touch()
    code = "from cobuy.engine.kernels import dense, select; assert select.key_index(select.pack_key(1.0, 7)) == 7"
    subprocess.run([sys.executable, "-c", code], cwd=install, check=True)
    assert list(private.glob("numba/*/select.key_index*.nbc"))
    assert private.stat().st_mode & 0o777 == 0o700


def test_jars_are_found_in_the_temporary_cache(private):
    private.mkdir(0o700)
    (private / "jars").mkdir()
    (private / "jars/tool-1.0.jar").touch()
    assert jars.jars(["com.example:tool:1.0"]) == [private / "jars/tool-1.0.jar"]


@pytest.mark.parametrize("fault", ["open to all", "a link", "another's"])
def test_a_temporary_folder_that_others_could_fill_is_not_used(private, tmp_path, monkeypatch, fault):
    if fault == "open to all":
        private.mkdir()
        private.chmod(0o777)
    elif fault == "a link":
        (tmp_path / "elsewhere").mkdir(0o700)
        private.symlink_to(tmp_path / "elsewhere")
    else:
        stranger = os.geteuid() + 1
        monkeypatch.setattr(os, "geteuid", lambda: stranger)
        private = tmp_path / f"cobuy-{stranger}"
        private.mkdir(0o700)
    folder = writable_cache_folder()
    assert folder.resolve() != private.resolve()
    assert folder.stat().st_mode & 0o777 == 0o700
