"""The Delta and GraphFrames jars that suit the installed Spark, fetched once and cached."""

import hashlib
import logging
import os
import urllib.request
import uuid
from importlib.metadata import version
from pathlib import Path

import pyspark
from platformdirs import user_cache_path

from cobuy.errors import CobuyError

log = logging.getLogger(__name__)

_MAVEN_CENTRAL = "https://repo1.maven.org/maven2"


def cache_folder() -> Path:
    return Path(os.environ.get("COBUY_CACHE") or user_cache_path("cobuy"))


def coordinates() -> list[str]:
    major, minor = pyspark.__version__.split(".")[:2]
    scala = "2.13" if major == "4" else "2.12"
    delta, graphframes = version("delta-spark"), version("graphframes-py")
    return [
        f"io.delta:delta-spark_{major}.{minor}_{scala}:{delta}",
        f"io.delta:delta-storage:{delta}",
        f"io.graphframes:graphframes-spark{major}_{scala}:{graphframes}",
        f"io.graphframes:graphframes-graphx-spark{major}_{scala}:{graphframes}",
    ]


def jars() -> list[Path]:
    folder = Path(os.environ.get("COBUY_JARS") or cache_folder() / "jars")
    return [_fetch(coordinate, folder) for coordinate in coordinates()]


def _fetch(coordinate: str, folder: Path) -> Path:
    group, artifact, release = coordinate.split(":")
    jar = folder / f"{artifact}-{release}.jar"
    if jar.exists():
        return jar
    log.info("Fetching %s", jar.name)
    url = f"{_MAVEN_CENTRAL}/{group.replace('.', '/')}/{artifact}/{release}/{jar.name}"
    try:
        body, checksum = (urllib.request.urlopen(url + end, timeout=60).read() for end in ("", ".sha1"))
        if hashlib.sha1(body).hexdigest() != checksum.decode()[:40]:
            raise OSError("the download is damaged")
        folder.mkdir(parents=True, exist_ok=True)
        draft = folder / f".{uuid.uuid4().hex}"
        draft.write_bytes(body)
        return draft.replace(jar)
    except OSError as error:
        raise CobuyError(
            f"Cannot fetch {coordinate} from Maven Central: {error}. "
            "Without a network, put the jars in a folder and name it in COBUY_JARS."
        ) from error
