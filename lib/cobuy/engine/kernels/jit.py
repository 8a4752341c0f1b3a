"""Numba's compiler, with a cache that also works where neither the install nor HOME can be written."""

from collections.abc import Callable
from typing import Any

import numba

from cobuy.spark.cache import writable_cache_folder

Kernel = Callable[..., Any]


def compiled(**options: Any) -> Callable[[Kernel], Kernel]:
    """A decorator like `numba.njit(**options)`, whose kernels are cached and release the GIL."""
    jit = numba.njit(cache=True, nogil=True, **options)
    config: Any = numba.config

    def decorate(function: Kernel) -> Kernel:
        try:
            return jit(function)
        except RuntimeError:  # Numba found no folder to write to
            config.CACHE_DIR = str(writable_cache_folder() / "numba")
            return jit(function)

    return decorate
