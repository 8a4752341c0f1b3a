"""One writer at a time on an OUT. A second is refused, and a dead one does not block the next."""

import fcntl
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, Schema
from deltalake.exceptions import CommitFailedError, DeltaError

from cobuy.errors import CobuyError
from cobuy.store.location import Location

log = logging.getLogger(__name__)

EXPIRY_SECONDS = 60.0


@dataclass(frozen=True)
class Lease:
    out: Location
    is_held: Callable[[], bool]

    def check(self) -> None:
        """Call before each commit."""
        if not self.is_held():
            raise CobuyError(f"This command lost its lease on {self.out} to another writer. Run it again.")


def hold(out: Location) -> AbstractContextManager[Lease]:
    return locked(out) if out.is_local else expiring(out)


@contextmanager
def locked(out: Location) -> Iterator[Lease]:
    """A file lock, which the kernel drops the moment that its holder dies."""
    path = Path(out.path, "_state", "lock")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("ab", buffering=0)
    except OSError as error:
        raise CobuyError(f"Cannot write to {out}: {error.strerror}.") from error
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _busy(out, path.read_text()) from None
        file.truncate(0)
        with suppress(OSError):  # on a full disk, `vacuum` must still start
            file.write(_holder().encode())
        mine = os.fstat(file.fileno())
        yield Lease(out, lambda: not file.closed and path.exists() and os.path.samestat(mine, path.stat()))


@contextmanager
def expiring(out: Location, seconds: float = EXPIRY_SECONDS) -> Iterator[Lease]:
    """A lease for object stores, which have no locks. It lasts while its holder keeps renewing it.

    Holders take turns by committing to an empty Delta table, since a commit is an atomic create.
    """
    folder = out / "_state" / "lease"
    schema = Schema.from_arrow(pa.schema([("turn", pa.int64())]))
    once = CommitProperties(max_commit_retries=0)
    try:
        turns = DeltaTable.create(
            folder.uri, schema, "ignore", storage_options=folder.storage_options, commit_properties=once
        )
        if previous := turns.version():
            _outwait(out, folder / f"{previous}.json", seconds)
        turns.create_write_transaction([], "append", schema, commit_properties=once)
    except CommitFailedError:
        raise _busy(out, "") from None
    except (DeltaError, OSError) as error:
        raise CobuyError(f"Cannot write to {out}: {error}") from error
    pulse, done = folder / f"{previous + 1}.json", threading.Event()

    def renew() -> None:
        pulse.write_json({"holder": _holder(), "beat": uuid.uuid4().hex})

    def keep_renewing() -> None:
        while not done.wait(seconds / 12):
            with suppress(OSError):  # the next beat may get through, and `check` has the last word
                renew()

    def is_held() -> bool:
        renew()
        turns.update_incremental()
        return turns.version() == previous + 1

    renew()
    (folder / f"{previous}.json").delete()
    renewer = threading.Thread(target=keep_renewing, daemon=True)
    renewer.start()
    try:
        yield Lease(out, lambda: not done.is_set() and is_held())
    finally:
        done.set()
        renewer.join()
        pulse.write_json({"released": True})


def _outwait(out: Location, pulse: Location, seconds: float) -> None:
    """Return once the last holder has left or died. Watching its pulse needs no agreement between clocks."""

    def read() -> dict[str, Any]:
        return pulse.read_json() if pulse.exists() else {}

    first = latest = read()
    if not first.get("released"):
        log.info("Waiting up to %.0f s to see whether the last writer of %s is alive", seconds, out)
    deadline = time.monotonic() + seconds
    while not latest.get("released") and time.monotonic() < deadline:
        if latest != first:
            raise _busy(out, latest.get("holder", ""))
        time.sleep(seconds / 60)
        latest = read()


def _holder() -> str:
    return f"process {os.getpid()} on {socket.gethostname()}"


def _busy(out: Location, holder: str) -> CobuyError:
    return CobuyError(
        f"Another cobuy command is writing to {out} ({holder or 'just started'}). "
        "Try again when it has finished."
    )
