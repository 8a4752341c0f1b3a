"""Some of a range's numbers, as a bitmap that tells each one's place among them in constant time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cobuy.engine.kernels.instructions import bit_count
from cobuy.engine.kernels.select import kernel


@dataclass(frozen=True)
class Subset:
    members: NDArray  # ascending
    words: NDArray  # one bit for each number
    before: NDArray  # how many members the earlier words hold

    @classmethod
    def of(cls, numbers: NDArray) -> "Subset":
        members = np.unique(numbers)
        words = np.zeros(members.max(initial=0) // 64 + 1, np.uint64)
        np.bitwise_or.at(words, members // 64, np.uint64(1) << (members % 64).astype(np.uint64))
        return cls(members, words, np.searchsorted(members, 64 * np.arange(len(words))).astype(np.int32))

    def places(self, numbers: NDArray) -> NDArray:
        """Each number's place among the members. Any other number gets the place after the last."""
        return _places(self.words, self.before, numbers, len(self.members))


@kernel
def _places(words: NDArray, before: NDArray, numbers: NDArray, absent: int) -> NDArray:
    places = np.full(len(numbers), absent, np.int32)
    for at, number in enumerate(numbers):
        word, bit = number >> 6, np.uint64(1) << np.uint64(number & 63)
        if word < len(words) and words[word] & bit:
            places[at] = before[word] + np.int32(bit_count(words[word] & (bit - np.uint64(1))))
    return places
