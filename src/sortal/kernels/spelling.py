"""Finding how hashed words are spelled."""

import numpy as np

from sortal.kernels import ngrams, tokens
from sortal.kernels.jit import kernel
from sortal.kernels.ngrams import WORD, Scratch, key_of


@kernel
def _find(
    data: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    table: tokens.Table,
    scratch: Scratch,
    shift: int,
    wanted: np.ndarray,
    buckets: np.ndarray,
    hashes: np.ndarray,
    found: np.ndarray,
) -> None:
    characters, at, read, spans, _, _, _ = scratch
    for row in rows:
        length = tokens.read_characters(
            data[offsets[row] : offsets[row + 1]], table, characters, at
        )
        for token in range(tokens.read_tokens(characters, length, read, spans)):
            key = key_of(WORD, read[token]) >> shift << shift
            word = buckets[key >> 14]
            while word < len(wanted) - 1 and wanted[word] < key:
                word += 1
            if wanted[word] != key:
                continue
            if found[word, 1] == 0:
                hashes[word] = read[token]
                found[word, 0] = offsets[row] + at[spans[token, 0]]
                found[word, 1] = offsets[row] + at[spans[token, 1]]
            elif hashes[word] == read[token] and found[word, 0] < offsets[row]:
                found[word, 2] = 1


def spellings(
    data: np.ndarray, offsets: np.ndarray, rows: np.ndarray, keys: np.ndarray, bits: int
) -> dict[int, str]:
    """By position in the sorted word `keys`, each word that two or more of `rows` hold."""
    if not len(keys):
        return {}
    buckets = np.searchsorted(keys >> 14, np.arange(1 << 16)).clip(max=len(keys) - 1)
    found, hashes = np.zeros((len(keys), 3), np.int64), np.zeros(len(keys), np.uint64)
    scratch = ngrams.scratch_for(offsets, range(0))
    _find(data, offsets, rows, tokens.table(), scratch, 32 - bits, keys, buckets, hashes, found)
    shared = np.flatnonzero(found[:, 2])
    spans = zip(shared.tolist(), found[shared, :2].tolist(), strict=True)
    return {word: str(data.data[start:end], "utf-8") for word, (start, end) in spans}
