"""Numbering the keys that a model knows.

One bit per possible key says whether it is known, and a key's number is the count of set bits up
to it. That is a few times smaller than a hash table, stays in cache, and needs no branch.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from sortal.kernels.jit import kernel
from sortal.kernels.lanes import AHEAD, prefetch

UNKNOWN = 0


@intrinsic
def _set_bits(_: Any, value: Any) -> Any:
    return types.uint32(types.uint32), lambda _, builder, __, values: builder.ctpop(values[0])


@kernel
def _mark(keys: np.ndarray, shift: int, seen: np.ndarray) -> None:
    for index in range(len(keys)):
        prefetch(seen, 2 * (keys[min(index + AHEAD, len(keys) - 1)] >> shift + 5))
        bucket = keys[index] >> shift
        word, bit = np.uint64(bucket >> 5), 1 << (bucket & 31)
        seen[word, 1] |= seen[word, 0] & bit
        seen[word, 0] |= bit


@kernel
def _number(keys: np.ndarray, shift: int, index: np.ndarray, numbers: np.ndarray) -> None:
    for position in range(len(keys)):
        prefetch(index, 2 * (keys[min(position + AHEAD, len(keys) - 1)] >> shift + 5))
        bucket = keys[position] >> shift
        word = np.uint64(bucket >> 5)
        up_to = np.uint32(index[word, 0] << 31 - (bucket & 31))
        numbers[position] = (index[word, 1] + _set_bits(up_to)) * (up_to >> 31)


@kernel
def _list(bitmap: np.ndarray, shift: int, keys: np.ndarray) -> None:
    found = 0
    for word in range(len(bitmap)):
        rest = np.int64(bitmap[word])
        while rest:
            keys[found] = 32 * word + _set_bits(np.uint32((rest & -rest) - 1)) << shift
            rest &= rest - 1
            found += 1


class Vocabulary:
    """Numbers keys from 1, in sorted order, by their leading `bits`. Others are UNKNOWN."""

    def __init__(self, keys: np.ndarray, bits: int, least: int = 1) -> None:
        """Know the keys that occur at least `least` times, which is 1 or 2."""
        self.bits = bits
        self._index = np.zeros((1 << bits - 5, 2), np.uint32)
        _mark(keys, 32 - bits, self._index)
        self._index[:, 0] = self._index[:, least - 1]
        known = np.bitwise_count(self._index[:, 0])
        self._index[:, 1] = np.cumsum(known, dtype=np.uint32) - known
        self.size = 1 + int(self._index[-1, 1]) + int(known[-1])

    def keys(self) -> np.ndarray:
        """The known keys, for numbers 1 and up."""
        keys = np.empty(self.size - 1, np.uint32)
        _list(self._index[:, 0], 32 - self.bits, keys)
        return keys

    def number(self, keys: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        out = np.empty_like(keys) if out is None else out
        _number(keys, 32 - self.bits, self._index, out)
        return out
