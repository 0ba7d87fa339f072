"""Tokens to n-gram keys, counted per text.

A key is 32 bits: two for its sort, then a hash. Models keep only its leading bits.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sortal.kernels import tokens
from sortal.kernels.jit import kernel
from sortal.kernels.tokens import KIND, LETTER, PRIME, SCATTER, SIGN, SINGLE, SOUND, Table, mix

# A word; a run of two or three tokens; letters within a word; a sign, alone or in a pair.
WORD, PHRASE, PIECE, PUNCTUATION = range(4)
UNSEEN = 4  # The sort of a key that a model does not know.


class Scratch(NamedTuple):
    """Working space for one text."""

    characters: np.ndarray
    at: np.ndarray
    hashes: np.ndarray
    spans: np.ndarray
    keys: np.ndarray
    owners: np.ndarray  # Per key: 4 × its last token + the number of tokens that it covers.
    slots: np.ndarray


@dataclass(frozen=True)
class Counts:
    """Sparse rows: text `i` has `keys[starts[i]:starts[i + 1]]`, each `times` times."""

    starts: np.ndarray
    keys: np.ndarray
    times: np.ndarray


def scratch_for(offsets: np.ndarray, pieces: range) -> Scratch:
    room = tokens.room(offsets)
    most = room * (3 + len(pieces))
    return Scratch(
        np.empty(room, np.uint32),
        np.empty(room, np.uint32),
        np.empty(room, np.uint64),
        np.empty((room, 2), np.int32),
        np.empty(most, np.uint32),
        np.empty(most, np.int32),
        np.zeros(2 * most, np.int64),
    )


@kernel
def key_of(sort: int, value: np.uint64) -> np.uint32:
    return np.uint32(np.uint64(sort) << np.uint64(30) | value * SCATTER >> np.uint64(34))


@kernel
def _read_phrases(tokens_found: int, always_triples: bool, scratch: Scratch) -> int:
    characters, _, hashes, spans, keys, owners, _ = scratch
    one, two = np.uint64(1), np.uint64(2)
    found = np.uint64(0)
    last = before_last = one
    after_sign, unspaced = False, 0
    for token in range(np.uint64(tokens_found)):
        value, kind = hashes[token], characters[np.uint64(spans[token, 0])] & KIND
        sign, pair, owner = kind == SIGN, last * PRIME + value, 4 * np.int64(token)
        keys[found] = key_of(PUNCTUATION if sign else WORD, value)
        keys[found + one] = key_of(PUNCTUATION if sign | after_sign else PHRASE, pair)
        keys[found + two] = key_of(PHRASE, before_last * PRIME * PRIME + pair)
        owners[found], owners[found + one], owners[found + two] = owner + 1, owner + 2, owner + 3
        # A triple is written always, and kept only in scripts that have no spaces.
        unspaced = (unspaced + 1) * (kind >= SINGLE)
        found += two + np.uint64((unspaced >= 3) & ((kind == SOUND) | always_triples))
        before_last, last, after_sign = last, value, sign
    owners[1] = 1  # The first pair is the start of the text and one token.
    return int(np.int64(found))


@kernel
def _read_pieces(tokens_found: int, size: int, least: int, found: int, scratch: Scratch) -> int:
    characters, _, _, spans, keys, owners, _ = scratch
    # Each letter takes its share of 64 bits, and the oldest one is shifted out by the newest.
    shift = np.uint64(-(-64 // size))
    for token in range(np.uint64(tokens_found)):
        start, end = spans[token, 0], spans[token, 1]
        if end - start < least or characters[np.uint64(start)] & KIND != LETTER:
            continue
        window = np.uint64(0)  # Zeros stand before and after the word.
        for position in range(start, end + 1):
            letter = np.uint64(characters[np.uint64(position)]) * SCATTER >> np.uint64(64) - shift
            window = window << shift | letter * np.uint64(position < end)
            keys[np.uint64(found)] = key_of(PIECE, mix(window + np.uint64(size)))
            owners[np.uint64(found)] = 4 * np.int64(token) + 1
            found += position >= start + size - 2
    return found


@kernel
def read_keys(text: np.ndarray, table: Table, shortest: int, beyond: int, scratch: Scratch) -> int:
    """Fill `scratch` for one text, with pieces of `shortest` up to `beyond` letters; count keys."""
    length = tokens.read_characters(text, table, scratch.characters, scratch.at)
    tokens_found = tokens.read_tokens(scratch.characters, length, scratch.hashes, scratch.spans)
    found = _read_phrases(tokens_found, shortest < beyond, scratch)
    for size in range(shortest, beyond):
        # One size is used where text is plentiful, and there short words need no help.
        least = size + 1 if beyond - shortest == 1 else 0
        found = _read_pieces(tokens_found, size, least, found, scratch)
    return found


@kernel
def _count(
    data: np.ndarray,
    offsets: np.ndarray,
    table: Table,
    shortest: int,
    beyond: int,
    scratch: Scratch,
    starts: np.ndarray,
    keys: np.ndarray,
    times: np.ndarray,
) -> None:
    slots, read = scratch.slots, scratch.keys
    starts[0] = filled = 1  # Position 0 stands for none.
    for row in range(len(offsets) - 1):
        found = read_keys(data[offsets[row] : offsets[row + 1]], table, shortest, beyond, scratch)
        mask = 3
        while mask < min(8 * found, len(slots) // 2):
            mask = 2 * mask + 1
        # A slot holds a key's position, then the key. Those of earlier texts count as empty.
        # Arithmetic stands in for branches, since repeats come unpredictably.
        occupied = filled << 32
        for key in read[:found]:
            slot = key & mask
            held = slots[np.uint64(slot)]
            while (held >= occupied) * np.uint32(held ^ key):
                slot = slot + 1 & mask
                held = slots[np.uint64(slot)]
            new = np.int64(held < occupied)
            position = filled & -new | held >> 32 & new - 1
            slots[np.uint64(slot)], keys[np.uint64(position)] = position << 32 | key, key
            times[np.uint64(position)] = min(times[np.uint64(position)] & new - 1, 254) + 1
            filled += int(new)
        starts[row + 1] = filled


def count(data: np.ndarray, offsets: np.ndarray, pieces: range) -> Counts:
    """Each text's distinct keys, in order of first appearance."""
    most = 2 * int(offsets[-1] - offsets[0]) * (3 + len(pieces)) + 1
    starts = np.zeros(len(offsets), np.int64)
    keys, times = np.empty(most, np.uint32), np.empty(most, np.uint8)
    scratch = scratch_for(offsets, pieces)
    _count(data, offsets, tokens.table(), pieces.start, pieces.stop, scratch, starts, keys, times)
    return Counts(starts - 1, keys[1 : starts[-1]].copy(), times[1 : starts[-1]].copy())


@dataclass(frozen=True)
class Reading:
    """One text in full: its tokens, and every key with the tokens that it came from."""

    spans: np.ndarray  # In bytes.
    keys: np.ndarray
    last_token: np.ndarray
    token_count: np.ndarray


def read(text: np.ndarray, pieces: range) -> Reading:
    scratch = scratch_for(np.array([0, len(text)]), pieces)
    found = read_keys(text, tokens.table(), pieces.start, pieces.stop, scratch)
    last_token, token_count = np.divmod(scratch.owners[:found], 4)
    spans = scratch.at[scratch.spans[: last_token.max(initial=-1) + 1]]
    return Reading(spans.astype(np.int64), scratch.keys[:found], last_token, token_count)


@kernel
def _unrecognised(
    starts: np.ndarray, numbers: np.ndarray, sorts: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    for index in range(len(rows)):
        found = numbers[starts[rows[index]] : starts[rows[index] + 1]]
        known = 0
        for number in found:
            known += len(found) if sorts[number] == WORD else sorts[number] != UNSEEN
            if 3 * known > len(found):
                break
        out[index] = 3 * known <= len(found)


def unrecognised(counts: Counts, sorts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Which rows of numbered keys have no known word, and at most a third of their keys known."""
    out = np.empty(len(rows), bool)
    _unrecognised(counts.starts, counts.keys, sorts, rows, out)
    return out
