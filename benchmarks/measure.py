"""Runs one command, and measures its whole process tree from outside."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyspark

COBUY = [sys.executable, "-m", "cobuy"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float  # of the whole machine
    memory_gib: float  # the peak of proportional set sizes, so that shared pages count once
    shuffle_gib: float
    disk_gib: float  # the peak of Spark's scratch folder
    capped: str | None  # "time" or "disk", if it was stopped
    stages: dict[str, float]  # the seconds that cobuy printed


def measure(command, seconds=3600, disk_gib=40, env=None) -> Cost:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        env = os.environ | {"SPARK_LOCAL_DIRS": scratch} | (env or {})
        started, peak, shuffled, capped = time.monotonic(), 0, {}, None
        busy, disk = _busy_seconds(), 0
        process = psutil.Popen(
            list(map(str, command)), env=env, stdout=output, stderr=output, start_new_session=True
        )
        while not capped:
            with suppress(psutil.TimeoutExpired):
                process.wait(1)
                break
            peak, files = max(peak, _memory(process)), _sizes(Path(scratch))
            disk = max(disk, sum(files.values()))
            shuffled |= {name: size for name, size in files.items() if name.endswith(".data")}
            capped = (
                "time"
                if time.monotonic() - started > seconds
                else "disk"
                if disk > disk_gib * 2**30
                else None
            )
        elapsed, busy = time.monotonic() - started, _busy_seconds() - busy
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        printed = output.read().decode()
        if process.wait() and not capped:
            telling = re.sub(r"(?m)^(\tat |.* INFO ).*\n", "", printed)
            raise SystemExit(f"{command} failed:\n{telling[-5000:]}")
    stages = {name: float(time) for name, time in re.findall(r"\[\d/6\] (\w+)(?s:.*?)done in (\S+)", printed)}
    if stages:
        print(f"  seconds by stage: {stages}", file=sys.stderr, flush=True)
    return Cost(elapsed, busy, peak / 2**30, sum(shuffled.values()) / 2**30, disk / 2**30, capped, stages)


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.system


def _memory(process) -> int:
    total = 0
    with suppress(psutil.Error):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                # Reading the JVM's proportional size would slow it down, and it shares nothing.
                total += each.memory_info().rss if each.name() == "java" else each.memory_full_info().pss
    return total


def _sizes(folder: Path) -> dict[str, int]:
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                sizes[name] = Path(parent, name).stat().st_size
    return sizes


def submit(job, *words, master="local[*]") -> Cost:
    """One of jobs/, under spark-submit."""
    home, script = Path(pyspark.__file__).parent, Path(__file__).parents[1] / "jobs" / f"{job}.py"
    env = {"SPARK_HOME": str(home), "PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    memory = ["--driver-memory", "4g", "--conf", "spark.executor.memory=2g"]
    command = [home / "bin/spark-submit", "--master", master, *memory, script, *words]
    return measure(command, env=env | {"SPARK_SCALA_VERSION": "2.13"})


def cobuy_run(events, out, *settings, items=None):
    flags = [flag for setting in settings for flag in ("--set", setting)]
    return [*COBUY, "run", "--events", events, *(["--items", items] if items else []), "--out", out, *flags]


def score(scorer: Path, suite: Path, table: Path, k=20) -> dict[str, float]:
    """Precision, recall and NDCG of a table's lists against the suite's test.csv.gz, by an outside script."""
    return json.loads(subprocess.check_output([sys.executable, scorer, suite, table, str(k)]))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names):
    print_row(*names)
    print("|---" * len(names) + "|")
