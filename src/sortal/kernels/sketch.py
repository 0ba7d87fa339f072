"""MinHash: a few numbers per text that agree as often as two texts share their n-grams."""

import numpy as np

from sortal.kernels.jit import kernel
from sortal.kernels.ngrams import PUNCTUATION

SIZE = 32
_MULTIPLIERS = np.random.default_rng(0).integers(2**31, 2**32, SIZE, np.uint32) | np.uint32(1)


@kernel
def _sketch(starts: np.ndarray, keys: np.ndarray, multipliers: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        least = out[row]
        for key in keys[starts[row] : starts[row + 1]]:
            if key >> 30 != PUNCTUATION:
                for at in range(len(multipliers)):
                    least[at] = min(least[at], np.uint32(key * multipliers[at]))


def sketches(starts: np.ndarray, keys: np.ndarray) -> np.ndarray:
    out = np.full((len(starts) - 1, SIZE), 2**32 - 1, np.uint32)
    _sketch(starts, keys, _MULTIPLIERS, out)
    return out
