"""Real services on loopback. What they need is installed on first use, and kept in the user's cache."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from platformdirs import user_cache_path
from pyarrow.fs import S3FileSystem

from cobuy.store import location, runs
from cobuy.store.delta import Table
from cobuy.store.location import Location


class Lab:
    repository = Path(__file__).parents[2]
    cache = user_cache_path("cobuy-tests")
    cheap = ("--set", "model.name=item", "--set", "evaluate.enabled=false")

    def __init__(self, stack, folder):
        self.stack, self.folder = stack, folder

    def run(self, *command, env=None, code=0, cwd=None):
        done = subprocess.run(
            list(map(str, command)),
            env=os.environ | (env or {}),
            cwd=cwd or self.folder,
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stdout[-6000:] + done.stderr[-6000:]
        return done

    def cobuy(self, *words, **options):
        return self.run(sys.executable, "-m", "cobuy", *words, **options)

    def start(self, name, *command, env=None):
        """A process that is killed, with its children, when the test module ends. It logs to NAME.log."""
        log = self.stack.enter_context((self.folder / f"{name}.log").open("w"))
        process = subprocess.Popen(
            list(map(str, command)),
            env=os.environ | (env or {}),
            cwd=self.folder,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        self.stack.callback(self._stop, process)
        return process

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def python(self, name, *requirements, interpreter=sys.executable):
        """A Python environment with these requirements."""
        prefix = self.cache / name
        self.run("uv", "venv", "--allow-existing", "--python", interpreter, prefix)
        self.run("uv", "pip", "install", "--python", prefix, *requirements, cwd=self.repository)
        return prefix

    def program(self, package, name):
        """A program from conda-forge."""
        prefix = self.cache / package.replace("=", "-")
        if not (prefix / "bin" / name).exists():
            if not shutil.which("micromamba"):
                pytest.skip(f"installing {package} needs micromamba on PATH")
            self.run("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", package)
        return prefix / "bin" / name

    @staticmethod
    def ports(count):
        with ExitStack() as stack:
            sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
            return [each.getsockname()[1] for each in sockets]

    @staticmethod
    def wait(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.1)

    @staticmethod
    def lists(out):
        """The served lists, in a form that equal runs share."""
        out = Location.of(out)
        versions = runs.served(out).versions
        keys = {"recommendations": ["user_id"], "similar_items": ["item_id", "relation"], "popular_items": []}
        return {
            name: Table(out, name)
            .read(versions[name])
            .drop_columns("run_id")
            .sort_by([(column, "ascending") for column in [*columns, "rank"]])
            .to_pylist()
            for name, columns in keys.items()
        }

    @staticmethod
    def _stop(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with ExitStack() as stack:
        yield Lab(stack, tmp_path_factory.mktemp("lab"))


@pytest.fixture(scope="module")
def bucket(lab):
    """A bucket on SeaweedFS. The environment holds the keys of a role that may see only its folder team/."""
    roles = [f"-{role}.port{kind}" for role in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(roles, lab.ports(len(roles)), strict=True))
    secret, endpoint = "not-a-real-secret", f"http://127.0.0.1:{ports['-s3.port']}"
    # Unlike Amazon, SeaweedFS takes a deletion of several keys for a write to the whole bucket.
    rights = {"admin": ["Admin"], "team": ["Read:shop/team/*", "List:shop/team/*", "Write:shop"]}
    identities = [
        {"name": name, "credentials": [{"accessKey": name, "secretKey": secret}], "actions": actions}
        for name, actions in rights.items()
    ]
    (lab.folder / "s3.json").write_text(json.dumps({"identities": identities}))
    flags = [f"-dir={lab.folder}", "-ip=127.0.0.1", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64"]
    flags += ["-s3.config=s3.json", *(f"{role}={port}" for role, port in ports.items())]
    lab.start("s3", lab.program("seaweedfs", "weed"), "server", "-s3", *flags)
    lab.wait(lambda: "Start Seaweed S3 API Server" in lab.log("s3"))
    env = {
        "AWS_ACCESS_KEY_ID": "team",
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in env.items():
            patch.setenv(name, value)
        keys = {"access_key": "admin", "secret_key": secret, "region": "us-east-1"}
        S3FileSystem(**keys, endpoint_override=endpoint, allow_bucket_creation=True).create_dir("shop")
        yield Location.of("s3://shop/team")
    location._file_system.cache_clear()  # the next module's server has another port


@pytest.fixture(scope="session")
def events(tmp_path_factory):
    """Four weeks of a shop whose users keep to one of five tastes, up to the end of 2024-01-28."""
    random = np.random.default_rng(0)
    lines = ["timestamp,user_id,item_id"]
    for minute in np.sort(random.integers(28 * 24 * 60, size=4000)).tolist():
        user = random.integers(400)
        moment = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)
        lines.append(
            f"{moment.isoformat()},shopper-{user:03},item-{user % 5}-{int(40 * random.random() ** 2)}"
        )
    file = tmp_path_factory.mktemp("logs") / "2024-01-28.csv"
    file.write_text("\n".join(lines) + "\n")
    return file


@pytest.fixture(scope="session")
def local_out(events, tmp_path_factory):
    """The OUT of a default run in local mode, which every other way to run must match."""
    out = tmp_path_factory.mktemp("local") / "out"
    subprocess.run([sys.executable, "-m", "cobuy", "run", "--events", events, "--out", out], check=True)
    return out


@pytest.fixture(scope="session")
def cheap_out(events, tmp_path_factory):
    """The same with `Lab.cheap`, for tests that are about storage and not about the model."""
    out = tmp_path_factory.mktemp("cheap") / "out"
    command = [sys.executable, "-m", "cobuy", "run", "--events", events, "--out", out, *Lab.cheap]
    subprocess.run(command, check=True)
    return out
