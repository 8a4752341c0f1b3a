"""What this machine or container offers: Java, cores and memory."""

import math
import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pyspark

from cobuy.errors import CobuyError

_CGROUP = Path("/sys/fs/cgroup")


def java_version() -> str:
    """The full version of the Java that Spark will start, if Spark can run on it."""
    supported = (17, 21) if pyspark.__version__ >= "4" else (8, 11, 17)
    remedy = "Install Java 17 (on Debian: apt install openjdk-17-jre-headless), or point JAVA_HOME at it."
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=f"{home}/bin" if home else None)
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    found = re.search(r'version "((?:1\.)?(\d+)[^"]*)"', banner)
    if not found:
        raise CobuyError(
            f"Spark needs Java, and there is none {f'in {home}' if home else 'on PATH'}. {remedy}"
        )
    if int(found[2]) not in supported:
        raise CobuyError(f"Spark {pyspark.__version__} does not run on Java {found[2]}. {remedy}")
    return found[1]


def is_local(master: str | None) -> bool:
    """Whether tasks run in the driver's own JVM."""
    return (master or "local").partition("[")[0] == "local"


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((_CGROUP / file).read_text() for file in files).split())
            count = min(count, math.ceil(quota / period)) if quota > 0 else count
    return count


def memory_bytes() -> int:
    size = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for file in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            size = min(size, int((_CGROUP / file).read_text()))
    return size
