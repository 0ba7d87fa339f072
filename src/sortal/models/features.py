"""Texts as numbered n-grams, which `fast` and `bag` share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from sortal.data.examples import Examples
from sortal.data.texts import Texts
from sortal.errors import SortalError
from sortal.kernels import linear, ngrams, tokens
from sortal.kernels.ngrams import Counts
from sortal.kernels.vocabulary import Vocabulary
from sortal.threads import in_order


@dataclass(frozen=True)
class Features:
    """A way to read texts: which n-grams are known, and what sizes of word piece to cut."""

    vocabulary: Vocabulary
    pieces: range

    def read(self, texts: Texts) -> Counts:
        """Counts whose keys have been replaced by their numbers."""
        counts = ngrams.count(texts.data, texts.offsets, self.pieces)
        self.vocabulary.number(counts.keys, counts.keys)
        return counts

    def share_out(
        self, text: Texts, parts_of: Callable[[Counts], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """One text's tokens, and their shares of `parts_of` its n-grams (a row for each)."""
        counts, reading = self.read(text), ngrams.read(text.data, self.pieces)
        parts = parts_of(counts)
        _, first, which, times = np.unique(reading.keys, True, True, True)
        place = np.argsort(np.argsort(first))[which]  # Counts are in order of first appearance.
        each = parts[place] / (times[which] * reading.token_count)[:, None]
        shares = np.zeros((len(reading.spans), parts.shape[1]))
        for back in range(3):
            covered = reading.token_count > back
            np.add.at(shares, reading.last_token[covered] - back, each[covered])
        return reading.spans, shares

    @cached_property
    def sorts(self) -> np.ndarray:
        """Whether each number is a word, a phrase, a piece, punctuation or unseen."""
        return np.r_[ngrams.UNSEEN, self.vocabulary.keys() >> 30].astype(np.uint8)

    def only(self, kept: np.ndarray) -> Self:
        """Without the numbers that are not `kept`. The rest close up, in order."""
        keys = self.vocabulary.keys()[kept[1:]]
        return type(self)(Vocabulary(keys, self.vocabulary.bits), self.pieces)

    def config(self) -> dict[str, Any]:
        pieces = [self.pieces.start, self.pieces.stop]
        return {"tokeniser": tokens.VERSION, "key_bits": self.vocabulary.bits, "pieces": pieces}

    @classmethod
    def restore(cls, config: dict[str, Any], keys: np.ndarray) -> Self:
        if config["tokeniser"] != tokens.VERSION:
            raise SortalError("This model's tokeniser is from a newer sortal.", "upgrade sortal")
        return cls(Vocabulary(keys.copy(), config["key_bits"]), range(*config["pieces"]))


@dataclass(frozen=True)
class Corpus:
    """The texts of one training run, read once for all of its folds."""

    features: Features
    counts: Counts
    least: int  # An n-gram is known if this many training rows hold it.

    @classmethod
    def read(cls, examples: Examples, pieces: range, least_bits: int, threads: int) -> Self:
        def count(chunk: Texts) -> Counts:
            return ngrams.count(chunk.data, chunk.offsets, pieces)

        parts = list(in_order(count, examples.inputs.chunks(), threads))
        starts = np.cumsum(np.concatenate([[0], *(np.diff(part.starts) for part in parts)]))
        keys = np.concatenate([part.keys for part in parts])
        times = np.concatenate([part.times for part in parts])
        del parts
        # N-grams of one row only cost time and size, except where examples are scarce.
        least = 1 if len(examples) < max(2_000, 20 * len(examples.labels)) else 2
        bits = min(max(len(keys).bit_length() + 1, least_bits), 28)
        vocabulary = Vocabulary(keys, bits, least)
        shares = np.array_split(keys, threads)
        list(in_order(lambda share: vocabulary.number(share, share), shares, threads))
        return cls(Features(vocabulary, pieces), Counts(starts, keys, times), least)

    def frequency(self, rows: np.ndarray) -> np.ndarray:
        """How many of `rows` hold each n-gram; 0 for those too rare to be known from them."""
        frequency = np.zeros(self.features.vocabulary.size, np.int32)
        linear.count_rows(self.counts.starts, self.counts.keys, rows, frequency)
        frequency[0] = 0
        frequency[frequency < self.least] = 0
        return frequency
