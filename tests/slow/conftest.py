"""Real services on loopback. What they need is installed on first use, and kept in the user's cache."""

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

from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.location import Location


class Lab:
    repository = Path(__file__).parents[2]
    cache = user_cache_path("cobuy-tests")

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

    def python(self, name, *requirements):
        """A Python environment with these requirements."""
        prefix = self.cache / name
        self.run("uv", "venv", "--allow-existing", "--python", sys.executable, prefix)
        self.run("uv", "pip", "install", "--python", prefix, *requirements, cwd=self.repository)
        return prefix

    def program(self, package, name):
        """A program from conda-forge."""
        prefix = self.cache / package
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
