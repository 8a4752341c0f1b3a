"""Input and OUT on a real S3 server, SeaweedFS."""

import json
import subprocess
import sys

import pytest
from pyarrow.fs import S3FileSystem

from cobuy.errors import CobuyError
from cobuy.store import lease
from cobuy.store.location import Location

pytestmark = pytest.mark.slow
SECRET_KEY = "not-a-real-secret"


@pytest.fixture(scope="module")
def bucket(lab):
    roles = [f"-{role}.port{kind}" for role in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(roles, lab.ports(len(roles)), strict=True))
    env = {
        "AWS_ACCESS_KEY_ID": "cobuy",
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['-s3.port']}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    flags = [f"-dir={lab.folder}", "-ip=127.0.0.1", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64"]
    flags += [f"{role}={port}" for role, port in ports.items()]
    lab.start("s3", lab.program("seaweedfs", "weed"), "server", "-s3", *flags, env=env)
    lab.wait(lambda: "Start Seaweed S3 API Server" in lab.log("s3"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in env.items():
            patch.setenv(name, value)
        admin = S3FileSystem(
            region="us-east-1", endpoint_override=env["AWS_ENDPOINT_URL"], allow_bucket_creation=True
        )
        admin.create_dir("shop")
        yield Location.of("s3://shop")


def test_a_shop_lives_on_s3(lab, bucket, events, local_out):
    with (bucket / "logs" / events.name).create() as stream:
        stream.write(events.read_bytes())
    out = bucket / "out"
    first = lab.cobuy("run", "--events", "s3a://shop/logs", "--out", out, "--run-id", "first")
    assert lab.lists(out.uri) == lab.lists(local_out)
    assert SECRET_KEY not in first.stdout + first.stderr
    shown = lab.cobuy("show", "user", "shopper-007", "--out", out, "--format", "json").stdout
    assert json.loads(shown)

    shorter = ["--set", "model.name=item", "--set", "recommend.k=5", "--set", "evaluate.enabled=false"]
    lab.cobuy("run", "--events", bucket / "logs", "--out", out, *shorter)
    lab.cobuy("forget", "shopper-007", "--out", out)
    lab.cobuy("rollback", "--out", out)
    lab.cobuy("vacuum", "--keep", 1, "--out", out)
    others = [row for row in lab.lists(local_out)["recommendations"] if row["user_id"] != "shopper-007"]
    assert lab.lists(out.uri)["recommendations"] == others
    assert {
        str(file).split("/")[5] for file, info in (out / "_work").listing(True).items() if info.is_file
    } == {"first"}
    for file in (file for file in out.listing(recursive=True) if file.name.endswith(".parquet")):
        assert "shopper-007" not in str(file.read_parquet().to_pydict()), file


def test_one_writer_at_a_time_and_a_dead_one_expires(bucket):
    out = bucket / "contested"
    code = f"from cobuy.store.lease import *\nwith hold(Location({out.uri!r})): os.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    with lease.expiring(out, seconds=2) as held:
        with pytest.raises(CobuyError, match="Another cobuy command"), lease.hold(out):
            pass
        held.check()


def test_wrong_credentials_get_a_plain_message(lab, bucket):
    done = lab.cobuy(
        "show", "runs", "--out", bucket / "out", env={"AWS_SECRET_ACCESS_KEY": "hunter2"}, code=2
    )
    assert "Cannot reach s3://shop/out" in done.stderr
    assert "hunter2" not in done.stderr
