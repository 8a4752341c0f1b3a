"""Input and OUT on a real S3 server, SeaweedFS, as a role that is limited to a prefix."""

import json
import os
import subprocess
import sys

import pytest
from deltalake import write_deltalake
from pyarrow.csv import read_csv

from cobuy.errors import CobuyError
from cobuy.store import lease
from cobuy.store.delta import Table
from cobuy.store.location import Location

pytestmark = pytest.mark.slow


def test_the_role_is_really_limited_to_its_prefix(bucket):
    with pytest.raises(OSError, match="ACCESS_DENIED"):
        bucket.parent.listing()
    with pytest.raises(OSError, match="ACCESS_DENIED"):
        bucket.fs.create_dir(f"{bucket.path}/folder")  # asks for the bucket


def test_doctor_passes(lab, bucket):
    assert "ok    Delta" in lab.cobuy("doctor", "--out", bucket / "examined").stdout


@pytest.mark.parametrize("size", [4, 12 << 20])  # the larger is uploaded in parts
def test_a_failed_write_leaves_the_earlier_file(bucket, size):
    file = bucket / "state.json"
    file.write_json("earlier")
    with pytest.raises(ZeroDivisionError), file.create() as stream:
        stream.write(bytes(size))
        raise ZeroDivisionError
    assert file.read_json() == "earlier"


def test_a_delta_table_on_s3_is_an_input(lab, bucket, events):
    table, out = bucket / "clicks", lab.folder / "from-delta"
    write_deltalake(table.uri, read_csv(events), storage_options=table.storage_options)
    lab.cobuy("ingest", "--events", table, "--out", out, "--run-id", "first")
    assert Table(Location.of(out), "events").read().num_rows == len(events.read_text().splitlines()) - 1


def test_a_shop_lives_on_s3(lab, bucket, events, local_out):
    with (bucket / "logs" / events.name).create() as stream:
        stream.write(events.read_bytes())
    out = bucket / "out"
    first = lab.cobuy("run", "--events", "s3a://shop/team/logs", "--out", out, "--run-id", "first")
    assert lab.lists(out.uri) == lab.lists(local_out)
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in first.stdout + first.stderr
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
        str(file).split("/")[6] for file, info in (out / "_work").listing(True).items() if info.is_file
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
    assert "Cannot reach s3://shop/team/out" in done.stderr
    assert "hunter2" not in done.stderr
