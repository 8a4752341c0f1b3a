"""Input and OUT on Azurite, Microsoft's emulator of Blob Storage."""

import base64
import json
import shutil

import pytest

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
        patch.setenv("AZURE_STORAGE_ENDPOINT", f"http://127.0.0.1:{port}/account")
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


def test_doctor_passes(lab, container):
    assert "ok    Delta" in lab.cobuy("doctor", "--out", container / "examined").stdout


def test_a_shop_lives_on_azure(lab, container, events, cheap_out):
    with (container / "logs" / events.name).create() as stream:
        stream.write(events.read_bytes())
    out = container / "out"
    done = lab.cobuy("run", "--events", container / "logs", "--out", out, *lab.cheap)
    assert lab.lists(out.uri) == lab.lists(cheap_out)
    assert KEY not in done.stdout + done.stderr
    assert json.loads(lab.cobuy("show", "user", "shopper-007", "--out", out, "--format", "json").stdout)
