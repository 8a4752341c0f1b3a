"""The jars that suit the installed Spark, fetched once and cached."""

import hashlib
import logging
import os
import shutil
import urllib.request
import uuid
from http.client import HTTPException
from importlib.metadata import version
from pathlib import Path

import pyspark
from platformdirs import user_cache_path

from cobuy.errors import CobuyError

log = logging.getLogger(__name__)

_MAVEN_CENTRAL = "https://repo1.maven.org/maven2"

# By Spark's version. Delta's Python package is not used, because it would pin pyspark.
_DELTA = {
    "3.5": "delta-spark_2.12:3.3.3",
    "4.0": "delta-spark_4.0_2.13:4.4.1",
    "4.1": "delta-spark_4.1_2.13:4.4.1",
}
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


def cache_folder() -> Path:
    return Path(os.environ.get("COBUY_CACHE") or user_cache_path("cobuy"))


def delta() -> list[str]:
    spark = ".".join(pyspark.__version__.split(".")[:2])
    if spark not in _DELTA:
        raise CobuyError(
            f"cobuy runs on Spark {', '.join(_DELTA)}, and this is {pyspark.__version__}. "
            "Install one of those, as with pip install 'pyspark==4.1.*'."
        )
    return [f"io.delta:{_DELTA[spark]}", f"io.delta:delta-storage:{_DELTA[spark].partition(':')[2]}"]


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


def jars(coordinates: list[str] | None = None) -> list[Path]:
    """The files of these Maven coordinates, by default Delta's and GraphFrames'."""
    folder = Path(os.environ.get("COBUY_JARS") or cache_folder() / "jars").absolute()
    return [_fetch(coordinate, folder) for coordinate in coordinates or delta() + graphframes()]


def _fetch(coordinate: str, folder: Path) -> Path:
    group, artifact, release = coordinate.split(":")
    jar = folder / f"{artifact}-{release}.jar"
    if jar.exists():
        return jar
    url = f"{_MAVEN_CENTRAL}/{group.replace('.', '/')}/{artifact}/{release}/{jar.name}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _download(url, jar)
    except (OSError, HTTPException) as error:
        raise CobuyError(
            f"{folder} lacks {jar.name}, and fetching it from Maven Central failed: {error}. "
            "Without a network, run `cobuy doctor` on a machine that has one, "
            "copy its jars to a folder, and name that in COBUY_JARS."
        ) from error
    return jar


def _download(url: str, jar: Path) -> None:
    draft = jar.with_name(f".{uuid.uuid4().hex}")
    try:
        with urllib.request.urlopen(url, timeout=60) as body, draft.open("w+b") as file:
            log.info("Fetching %s (%.1f MB)", jar.name, (body.length or 0) / 1e6)
            shutil.copyfileobj(body, file)
            file.seek(0)
            digest = hashlib.file_digest(file, "sha1").hexdigest()
        with urllib.request.urlopen(f"{url}.sha1", timeout=60) as checksum:
            if digest != checksum.read(40).decode():
                raise OSError("the download is damaged")
        draft.replace(jar)
    finally:
        draft.unlink(missing_ok=True)
