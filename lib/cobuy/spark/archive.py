"""A class-data archive: the JVM's parsed classes, saved once so that later commands start seconds sooner."""

import hashlib
import logging
import os
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyspark

from cobuy.spark import internals, machine
from cobuy.spark.cache import cache_folder
from cobuy.spark.jars import jars

log = logging.getLogger(__name__)

# A command that loaded fewer classes ran no query, and would leave a poor archive.
_ENOUGH_CLASSES = 15_000
_KEPT = 3  # each environment and upgrade makes another, of 200 MB


@contextmanager
def class_archive() -> Iterator[str]:
    """The JVM option that uses the archive, or else records for it. It is built if the block succeeds."""
    files = [Path(pyspark.__file__), *jars()]
    identity = machine.java_version() + "".join(f"{file}{file.stat().st_mtime}" for file in files)
    archive = cache_folder() / f"{hashlib.sha1(identity.encode()).hexdigest()[:16]}.jsa"
    if archive.exists() or not os.access(archive.parent, os.W_OK):
        yield f"-XX:SharedArchiveFile={archive}" if archive.exists() else "-Xshare:auto"
        return
    classes = archive.with_name(f"{uuid.uuid4().hex}.classes")
    draft = classes.with_suffix(".draft")
    try:
        yield f"-XX:DumpLoadedClassList={classes}"
        if _dump(classes, draft):
            draft.replace(archive)
            for old in sorted(archive.parent.glob("*.jsa"), key=os.path.getmtime)[:-_KEPT]:
                old.unlink(missing_ok=True)
    finally:
        classes.unlink(missing_ok=True)
        draft.unlink(missing_ok=True)


def _dump(classes: Path, target: Path) -> bool:
    lines = classes.read_text().splitlines()[:-1]  # the JVM may still be writing the last one
    if len(lines) < _ENOUGH_CLASSES:
        return False
    log.info("Saving the JVM's classes, once, so that later commands start sooner")
    classes.unlink()
    classes.write_text("\n".join(lines) + "\n")
    ask = internals.java_property
    options = ["-Xshare:dump", f"-XX:SharedClassListFile={classes}", f"-XX:SharedArchiveFile={target}"]
    command = [f"{ask('java.home')}/bin/java", *options, "-cp", ask("java.class.path")]
    return subprocess.run(command, capture_output=True).returncode == 0
