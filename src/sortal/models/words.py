"""Learned word vectors: looking them up, and exporting them."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from sortal.atomic import whole_file
from sortal.errors import SortalError


@dataclass(frozen=True)
class WordVectors:
    words: list[str]
    vectors: np.ndarray

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    @cached_property
    def directions(self) -> np.ndarray:
        return self.vectors / np.linalg.norm(self.vectors, axis=1, keepdims=True).clip(1e-12)

    def _row(self, word: str) -> int:
        row = self._rows.get(unicodedata.normalize("NFKC", word).lower())
        if row is None:
            raise SortalError(f'"{word}" has no vector: fewer than two training texts hold it.')
        return row

    def vector(self, word: str) -> np.ndarray:
        return self.vectors[self._row(word)].copy()

    def nearest(self, word: str, count: int) -> list[tuple[str, float]]:
        own = self._row(word)
        cosines = self.directions @ self.directions[own]
        rows = [row for row in np.argsort(-cosines, kind="stable")[: count + 1] if row != own]
        return [(self.words[row], float(cosines[row])) for row in rows[:count]]

    def write_word2vec(self, path: Path) -> None:
        """The text format, or the binary one for a name that ends in `.bin`."""
        with whole_file(path) as file:
            file.write(f"{len(self.words)} {self.vectors.shape[1]}\n".encode())
            for word, vector in zip(self.words, self.vectors, strict=True):
                if path.suffix == ".bin":
                    numbers = vector.astype("<f4").tobytes()
                else:
                    numbers = " ".join(f"{value:.8g}" for value in vector.tolist()).encode()
                file.write(word.encode() + b" " + numbers + b"\n")
