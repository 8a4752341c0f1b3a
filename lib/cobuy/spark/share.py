"""Broadcasts that every worker on a machine maps from one file, where PySpark would give each its own copy."""

import gc
import mmap
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar, cast
from weakref import WeakKeyDictionary

from pyspark import Broadcast, SparkContext

from cobuy.spark import internals

T = TypeVar("T")

_ALIGNMENT = 64
_MARK = b"cobuy shared arrays"
# PySpark pickles the payload. This many bytes then precede it in the file.
_PREAMBLE = pickle.dumps(_MARK.ljust(1 << 17), pickle.HIGHEST_PROTOCOL).index(_MARK)
_CARRIED, LARGE = 128 << 10, 32 << 20  # bytes. Up to the first, a copy in each task is cheaper.
_KEPT = 32  # mappings
_MAPPINGS: dict[Path, memoryview] = {}
_FILES: "WeakKeyDictionary[SparkContext, dict[Path, Callable[[], bool]]]" = WeakKeyDictionary()


class Shared(Generic[T]):
    """A handle that tasks can carry. Never write to the arrays of its value."""

    def __init__(self, context: SparkContext, value: T) -> None:
        buffers: list[pickle.PickleBuffer] = []
        skeleton = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        parts: list[bytes | memoryview] = [_MARK]
        self._spans = []
        end = len(_MARK)
        for part in (memoryview(skeleton), *(buffer.raw() for buffer in buffers)):
            padding = -(_PREAMBLE + end) % _ALIGNMENT
            parts += [bytes(padding), part]
            self._spans.append((end + padding, end + padding + len(part)))
            end += padding + len(part)
        self._payload: bytes | Broadcast[bytes] = b"".join(parts)
        if end > _CARRIED:
            self._payload = context.broadcast(self._payload)
            if end >= LARGE:
                _watch(context, self._payload)
                sweep(context)

    @property
    def value(self) -> T:
        given = self._payload
        payload = self._mapped() or memoryview(bytearray(given if isinstance(given, bytes) else given.value))
        skeleton, *buffers = (payload[start:stop] for start, stop in self._spans)
        return cast(T, pickle.loads(skeleton, buffers=buffers))

    def _mapped(self) -> memoryview | None:
        """The payload in place. A small or an encrypted one has no file."""
        path = None if isinstance(self._payload, bytes) else internals.broadcast_file(self._payload)
        if path is None:
            return None
        payload = _mapping(path)[_PREAMBLE:]
        return payload if payload[: len(_MARK)] == _MARK else None


def _mapping(path: Path) -> memoryview:
    """A worker keeps its mappings from task to task, since touching a page for the first time is slow."""
    if (found := _MAPPINGS.get(path)) is None:
        for stale in [each for each in list(_MAPPINGS) if not each.exists()] + list(_MAPPINGS)[:-_KEPT]:
            _MAPPINGS.pop(stale, None)
        with path.open("rb") as file:
            # Copy-on-write pages are shared all the same, and spare Numba a second, read-only compilation.
            found = _MAPPINGS[path] = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    return found


def _watch(context: SparkContext, broadcast: Broadcast) -> None:
    if (file := internals.broadcast_file(broadcast)) and (is_dropped := internals.watch_broadcast(broadcast)):
        _FILES.setdefault(context, {})[file] = is_dropped


def sweep(context: SparkContext) -> None:
    """Free the disk that a large run no longer needs.

    Spark drops a broadcast, a cached block or a shuffle only once both Python and the JVM have collected it,
    which their few and large objects seldom bring about. PySpark never drops a broadcast's own file.
    """
    files = _FILES.get(context, {})
    gc.collect()
    internals.collect_java_garbage()
    for file in [file for file, is_dropped in files.items() if is_dropped()]:
        file.unlink(missing_ok=True)
        del files[file]
