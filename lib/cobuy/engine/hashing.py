"""Seeded pseudo-random numbers that depend on ids alone, never on row order, numbering or partitions."""

import zlib

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def hash_keys(keys: pa.Array) -> NDArray:
    encoded = keys.fill_null("").cast(pa.binary()).to_pylist()
    return np.fromiter(map(zlib.crc32, encoded), np.uint32, len(keys))


def hash_fraction(first: NDArray, second: NDArray | int = 0, seed: int = 0) -> NDArray:
    """A number in [0, 1) for each pair of hashes, by SplitMix64."""
    state = (first.astype(np.uint64) << np.uint64(32)) | np.asarray(second, np.uint64)
    state += np.uint64(0x9E3779B97F4A7C15 * (seed + 1) % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return (state >> np.uint64(11)) / 2.0**53
