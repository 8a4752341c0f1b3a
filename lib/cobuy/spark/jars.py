"""The jars that suit the installed Spark, fetched once and cached."""

import logging
import os
import re
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

import pyspark

from cobuy.errors import CobuyError
from cobuy.spark.cache import cache_folder, writable_cache_folder

log = logging.getLogger(__name__)

_MAVEN_CENTRAL = "https://repo1.maven.org/maven2"
_TIMEOUT_SECONDS = 60
_LAST_GRAPHFRAMES_FOR_SPARK_3 = "0.11.0"

# By Hadoop's version: what its hadoop-aws was built against.
_AWS = {
    "3.3.4": ["com.amazonaws:aws-java-sdk-bundle:1.12.262"],
    "3.4.1": ["software.amazon.awssdk:bundle:2.24.6"],
    "3.4.2": [
        "software.amazon.awssdk:bundle:2.29.52",
        "software.amazon.s3.analyticsaccelerator:analyticsaccelerator-s3:1.2.1",
    ],
}


def delta() -> list[str]:
    """The jars of the installed delta-spark, whose Python half calls into them."""
    spark, release = _numbers(pyspark.__version__), version("delta-spark")
    if not (3, 5, 3) <= spark < (4, 2):
        raise CobuyError(
            f"cobuy runs on Spark 3.5.3 to 4.1, and this is {pyspark.__version__}. "
            "Install one of those, as with pip install 'pyspark==4.1.*'."
        )
    scala, least = ("2.12", (3, 3)) if spark < (4,) else (f"4.{spark[1]}_2.13", (4, 1))
    if not least <= _numbers(release) < (spark[0] + 1,):
        raise CobuyError(
            f"delta-spark {release} does not suit Spark {pyspark.__version__}. Install one that does: "
            f"pip install --no-deps 'delta-spark~={least[0]}.{least[1]}'."
        )
    return [f"io.delta:delta-spark_{scala}:{release}", f"io.delta:delta-storage:{release}"]


def graphframes() -> list[str]:
    is_old = pyspark.__version__ < "4"
    build = (
        f"spark3_2.12:{_LAST_GRAPHFRAMES_FOR_SPARK_3}"
        if is_old
        else f"spark4_2.13:{version('graphframes-py')}"
    )
    return [f"io.graphframes:graphframes-{build}", f"io.graphframes:graphframes-graphx-{build}"]


def s3(hadoop: str) -> list[str]:
    if hadoop not in _AWS:
        raise CobuyError(
            f"Spark needs hadoop-aws to reach S3. Add --packages org.apache.hadoop:hadoop-aws:{hadoop} "
            "to spark-submit."
        )
    return [f"org.apache.hadoop:hadoop-aws:{hadoop}", *_AWS[hadoop]]


def azure(hadoop: str) -> list[str]:
    return [f"org.apache.hadoop:hadoop-azure:{hadoop}"]


def jars(coordinates: list[str] | None = None) -> list[Path]:
    """The files of these Maven coordinates, by default Delta's and GraphFrames'."""
    return [_jar(coordinate) for coordinate in coordinates or delta() + graphframes()]


def _jar(coordinate: str) -> Path:
    group, artifact, release = coordinate.split(":")
    name = f"{artifact}-{release}.jar"
    chosen = os.environ.get("COBUY_JARS")
    jar = Path(chosen or cache_folder() / "jars", name).absolute()
    if not chosen and not os.access(jar, os.R_OK):
        jar = writable_cache_folder() / "jars" / name
    if not os.access(jar, os.R_OK):
        _download(f"{_repository()}/{group.replace('.', '/')}/{artifact}/{release}/{name}", jar)
    return jar


def _repository() -> str:
    address = os.environ.get("COBUY_MAVEN") or _MAVEN_CENTRAL
    if "@" in urlsplit(address).netloc:
        raise CobuyError("COBUY_MAVEN holds credentials, which would end up in logs. Put them in ~/.netrc.")
    return address.rstrip("/")


def _download(url: str, jar: Path) -> None:
    import pooch  # few commands download, and importing these takes a tenth of a second
    import requests

    log.info("Fetching %s", jar.name)
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        checksum = requests.get(f"{url}.sha1", timeout=_TIMEOUT_SECONDS)
        checksum.raise_for_status()
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS, chunk_size=1 << 20)
        pooch.retrieve(url, f"sha1:{checksum.text[:40]}", jar.name, jar.parent, downloader=downloader)
        jar.chmod(0o644)  # pooch leaves it to its owner, and a folder of jars may be shared
    except (OSError, ValueError) as error:
        raise CobuyError(
            f"{jar.parent} lacks {jar.name}, and fetching it failed: {str(error).rstrip('.')}. "
            "Name a Maven mirror in COBUY_MAVEN. Or run `cobuy doctor` on a machine with a network, "
            "copy its jars to a folder, and name that in COBUY_JARS."
        ) from error


def _numbers(release: str) -> tuple[int, ...]:
    """(3, 5, 3) for 3.5.3, and for a platform's 3.5.3-amzn-0."""
    return tuple(map(int, re.findall(r"\d+", release)[:3]))
