"""Input and OUT on Azurite, Microsoft's emulator of Blob Storage."""

import base64
import json
import shutil
import sys

import pytest

from cobuy.errors import CobuyError
from cobuy.store import lease
from cobuy.store.location import Location

pytestmark = pytest.mark.slow
KEY = base64.b64encode(b"not-a-real-secret").decode()


@pytest.fixture(scope="module")
def container(lab):
    prefix = lab.cache / "azurite"
    server = prefix / "node_modules/.bin/azurite-blob"
    if not server.exists():
        if not shutil.which("npm"):
            pytest.skip("installing Azurite needs npm on PATH")
        lab.run("npm", "install", "--prefix", prefix, "azurite@3")
    [port] = lab.ports(1)
    flags = ["--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence", "--disableTelemetry"]
    lab.start("azurite", server, *flags, "--skipApiVersionCheck", env={"AZURITE_ACCOUNTS": f"account:{KEY}"})
    lab.wait(lambda: "successfully listens" in lab.log("azurite"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AZURE_STORAGE_ACCOUNT_KEY", KEY)
        patch.setenv("AZURITE_BLOB_STORAGE_URL", f"http://127.0.0.1:{port}")
        root = Location.of("abfs://shop@account.dfs.core.windows.net")
        root.fs.create_dir("shop")
        yield root


def test_a_failed_write_leaves_the_earlier_file_and_no_draft(container):
    file = container / "folder" / "state.json"
    file.write_json("earlier")
    with pytest.raises(ZeroDivisionError), file.create() as stream:
        stream.write(b"half")
        raise ZeroDivisionError
    assert file.read_json() == "earlier"
    assert list(file.parent.listing()) == [file]


def test_writers_take_turns(container):
    out = container / "contested"
    for _ in range(2):
        with lease.expiring(out, seconds=2) as held:
            with pytest.raises(CobuyError, match="Another cobuy command"), lease.hold(out):
                pass
            held.check()


def test_folders_that_spark_made_are_folders(lab, container):
    top = container / "sparks"
    code = f"""
from cobuy.spark.session import session
with session(paths=['{top}']) as spark:
    spark.range(2, numPartitions=1).write.parquet('{top}/outer/rows')
"""
    lab.run(sys.executable, "-c", code)
    outer = top / "outer"
    assert not outer.info().is_file
    files = [file.name for file, info in top.listing(recursive=True).items() if info.is_file]
    assert [name[:5] for name in files] == ["_SUCC", "part-"]
    (outer / "rows" / "note.json").write_json({})
    outer.delete()
    assert top.listing(recursive=True) == {}


@pytest.mark.before_release
def test_a_shop_lives_on_azure(lab, container, events, cheap_out):
    with (container / "logs" / events.name).create() as stream:
        stream.write(events.read_bytes())
    out = container / "out"
    done = lab.cobuy("run", "--events", container / "logs", "--out", out, *lab.cheap)
    assert lab.lists(out.uri) == lab.lists(cheap_out)
    assert KEY not in done.stdout + done.stderr
    assert json.loads(lab.cobuy("show", "user", "shopper-007", "--out", out, "--format", "json").stdout)

    lab.cobuy("forget", "shopper-007", "--out", out)
    for file in (file for file in out.listing(recursive=True) if file.name.endswith(".parquet")):
        assert "shopper-007" not in str(file.read_parquet().to_pydict()), file
