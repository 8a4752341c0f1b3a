"""Where jars and compiled code are kept between commands."""

import atexit
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """The usual folder. An image may hold a filled one that cannot be written."""
    if chosen := os.environ.get("COBUY_CACHE"):
        return Path(chosen).absolute()
    with suppress(RuntimeError):  # a container's user may have no home at all
        if (usual := user_cache_path("cobuy")).is_absolute():
            return usual
    return _private_folder()


def writable_cache_folder() -> Path:
    """The usual folder, or a temporary one where that cannot be written, as in a YARN container."""
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return _private_folder()
    return folder


def _private_folder() -> Path:
    """What is cached gets executed, so no other user may have had a way to write here."""
    folder = Path(tempfile.gettempdir(), f"cobuy-{os.geteuid()}")
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    found = folder.lstat()
    is_private = stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and not found.st_mode & 0o077
    return folder if is_private else _folder_of_this_process()


@cache
def _folder_of_this_process() -> Path:
    folder = tempfile.mkdtemp(prefix="cobuy-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
