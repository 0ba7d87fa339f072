"""The tokeniser: UTF-8 bytes to hashed tokens, in any script.

Text is first read into characters, folded (case, width, compatibility forms) by a frozen table.
A run of letters is then one token. So is each sign, each emoji, and each character of a script
that is written without spaces. Saved weights depend on every hash here: a change to the table or
to this file's results needs a new VERSION and a way to keep reading old models.
"""

from functools import cache
from pathlib import Path

import numpy as np

from sortal.kernels.jit import kernel

VERSION = 1

# A table entry is a code point, or a position in the expansions, above one of these kinds.
# SINGLE characters carry meaning alone (ideographs, emoji); SOUND ones do not (Thai letters).
SPACE, SIGN, LETTER, SINGLE, SOUND, MARK, IGNORE, EXPAND = range(8)
KIND_BITS = 3
KIND = (1 << KIND_BITS) - 1
APOSTROPHE = ord("'") << KIND_BITS | SIGN
PRIME, SCATTER = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)

Table = tuple[np.ndarray, np.ndarray]


@cache
def table() -> Table:
    with np.load(Path(__file__).with_name("characters.npz")) as arrays:
        return np.cumsum(arrays["steps"], dtype=np.int32).view(np.uint32), arrays["expansions"]


def room(offsets: np.ndarray) -> int:
    """An upper bound on the characters, and so the tokens, in any one of these texts."""
    return 2 * int((offsets[1:] - offsets[:-1]).max(initial=0)) + 8


@kernel
def mix(value: np.uint64) -> np.uint64:
    value = (value ^ value >> np.uint64(32)) * SCATTER
    return value ^ value >> np.uint64(29)


@kernel
def read_characters(text: np.ndarray, table: Table, characters: np.ndarray, at: np.ndarray) -> int:
    """Fill `characters` with folded ones and `at` with their byte positions; count them."""
    entries, expansions = table
    found = position = 0
    while position < len(text):
        # Unsigned indexes spare numba a check for negative ones in the hottest loop of all.
        code = np.int64(text[np.uint64(position)])
        at[np.uint64(found)] = position
        position += 1
        if code < 0x80:
            characters[np.uint64(found)] = entries[code]
            found += 1
            continue
        following = 1 if code < 0xE0 else 2 if code < 0xF0 else 3
        code &= 0x3F >> following
        for _ in range(min(following, len(text) - position)):
            code = code << 6 | text[np.uint64(position)] & 0x3F
            position += 1
        entry = entries[np.uint64(code)] if code < len(entries) else IGNORE
        if entry & KIND < MARK:
            characters[np.uint64(found)] = entry
            found += 1
            continue
        expanded = entry & KIND == EXPAND
        first, begin = entry >> KIND_BITS, at[found]
        for part in range(expansions[first] if expanded else 1):
            if expanded:
                entry = expansions[first + 1 + part]
            if entry & KIND < MARK:
                characters[found], at[found] = entry, begin
                found += 1
            elif entry & KIND == MARK and found:
                # Adding makes the order of accents irrelevant, as Unicode says it is.
                characters[found - 1] += np.uint32(mix(np.uint64(entry)) << np.uint64(KIND_BITS))
    characters[found], at[found] = SPACE, len(text)
    return found


@kernel
def read_tokens(characters: np.ndarray, length: int, hashes: np.ndarray, spans: np.ndarray) -> int:
    """Fill `hashes`, and `spans` with each token's first and past-last character; count them."""
    found = start = 0
    while start < length:
        first = characters[np.uint64(start)]
        end = start + 1
        if first & KIND != SPACE:
            value = np.uint64(first)
            while first & KIND == LETTER:
                character = characters[np.uint64(end)]
                if character & KIND != LETTER and (
                    character != APOSTROPHE or characters[end + 1] & KIND != LETTER
                ):
                    break
                value = value * PRIME + np.uint64(character)
                end += 1
            token = np.uint64(found)
            hashes[token], spans[token, 0], spans[token, 1] = mix(value), start, end
            found += 1
        start = end
    return found


@kernel
def _fingerprint(
    data: np.ndarray, offsets: np.ndarray, table: Table, scratch: np.ndarray, out: np.ndarray
) -> None:
    characters, at = scratch[0], scratch[1]
    for row in range(len(out)):
        length = read_characters(data[offsets[row] : offsets[row + 1]], table, characters, at)
        value = np.uint64(0)
        for least in (LETTER, SIGN):  # Signs count only in a text that has nothing else.
            for position in range(length):
                character = characters[position]
                longer = value * PRIME + np.uint64(character)
                value = longer if character & KIND >= least else value
            if value:
                break
        out[row] = mix(value)


def fingerprints(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """One number per text, equal for texts that differ only in case, spacing and punctuation."""
    out = np.empty(len(offsets) - 1, np.uint64)
    _fingerprint(data, offsets, table(), np.empty((2, room(offsets)), np.uint32), out)
    return out
