"""Many texts in one buffer."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Self

import numpy as np

from sortal import limits
from sortal.data import markup
from sortal.errors import SortalError
from sortal.threads import in_order

if TYPE_CHECKING:
    import polars as pl

CHUNK_BYTES = 1 << 18  # Small enough for a chunk's n-grams to stay in cache.
_SPACES = [chr(code) for code in range(0x3001) if chr(code).isspace()] + ["\u200b", "\ufeff"]
_BLANK = re.compile(b"(?:%s)*+" % b"|".join(re.escape(space.encode()) for space in _SPACES))
_STARTS_A_SPACE = np.isin(np.arange(256), [space.encode()[0] for space in _SPACES])


@dataclass(frozen=True)
class Texts:
    """Arrow's layout: text `i` is the UTF-8 in `data[offsets[i]:offsets[i + 1]]`."""

    data: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        return cls._joined([text.encode(errors="replace") for text in texts])._checked()

    @classmethod
    def of_column(cls, column: "pl.Series") -> Self:
        """The buffers of a string column, with nulls as empty texts."""
        import polars as pl

        array = column.fill_null("").rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
        _, offsets, data = array.buffers()
        offsets = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
        data = np.frombuffer(data, np.uint8)
        data.flags.writeable = False  # As from `bytes`: numba compiles once per kind of array.
        return cls(data, offsets.copy())._checked()

    @classmethod
    def _joined(cls, texts: list[bytes] | list[memoryview]) -> Self:
        offsets = np.zeros(len(texts) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)), out=offsets[1:])
        return cls(np.frombuffer(b"".join(texts), np.uint8), offsets)

    def _checked(self) -> Self:
        longest = self.sizes.max(initial=0)
        if longest > limits.TEXT_BYTES:
            raise SortalError(
                f"One text has {longest:,} bytes, and the limit is {limits.TEXT_BYTES:,}."
            )
        return self

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> str:
        return str(self.data[self.offsets[row] : self.offsets[row + 1]].data, "utf-8")

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))

    def __add__(self, other: Self) -> Self:
        data = np.frombuffer(b"".join([self._used.data, other._used.data]), np.uint8)
        return type(self)(data, np.cumsum(np.concatenate([[0], self.sizes, other.sizes])))

    @property
    def _used(self) -> np.ndarray:
        return self.data[self.offsets[0] : self.offsets[-1]]

    @property
    def buffers(self) -> tuple[np.ndarray, ...]:
        """Arrays that determine the contents, for hashing."""
        return self._used, self.sizes

    @property
    def sizes(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    def take(self, rows: np.ndarray) -> Self:
        view = self.data.data
        bounds = zip(self.offsets[rows].tolist(), self.offsets[rows + 1].tolist(), strict=True)
        return self._joined([view[start:end] for start, end in bounds])

    def chunks(self) -> list[Self]:
        """Runs of texts of about equal size, sharing this buffer. There is always at least one."""
        size = len(self._used)
        # A multiple of four shares out evenly among threads.
        wanted = 1 if size < CHUNK_BYTES // 4 else 4 * -(-size // (4 * CHUNK_BYTES))
        blocks = (self.offsets[:-1] - self.offsets[0]) * wanted // (size + 1)
        cuts = [0, *(np.flatnonzero(blocks[1:] != blocks[:-1]) + 1).tolist(), len(self)]
        return [type(self)(self.data, self.offsets[a : b + 1]) for a, b in pairwise(cuts)]

    def slices(self, size: int) -> Iterator[Self]:
        """Runs of `size` texts. There is always at least one."""
        for start in range(0, max(len(self), 1), size):
            yield type(self)(self.data, self.offsets[start : start + size + 1])

    def map_chunks(self, work: Callable[[Self], np.ndarray], threads: int) -> np.ndarray:
        return np.concatenate(list(in_order(work, self.chunks(), threads)))

    def blank(self) -> np.ndarray:
        """Which texts hold nothing but white space."""
        blank = self.sizes == 0
        filled = np.flatnonzero(~blank)
        doubtful = filled[_STARTS_A_SPACE[self.data[self.offsets[filled]]]]
        bounds = zip(self.offsets[doubtful], self.offsets[doubtful + 1], strict=True)
        blank[doubtful] = [bool(_BLANK.fullmatch(self.data.data, *bound)) for bound in bounds]
        return blank

    def without_markup(self) -> Self:
        """These texts as a reader sees them: no HTML tags, and entities decoded."""
        found = [
            np.flatnonzero((chunk._used == ord("<")) | (chunk._used == ord("&"))) + chunk.offsets[0]
            for chunk in self.chunks()
        ]
        rows = np.unique(np.searchsorted(self.offsets, np.concatenate(found), "right") - 1)
        if not len(rows):
            return self
        view, sizes, done = self.data.data, self.sizes, self.offsets[0]
        parts: list[bytes | memoryview] = []
        bounds = self.offsets[rows].tolist(), self.offsets[rows + 1].tolist()
        for row, start, end in zip(rows.tolist(), *bounds, strict=True):
            plain = markup.strip(view[start:end])
            parts += view[done:start], plain
            sizes[row], done = len(plain), end
        data = np.frombuffer(b"".join([*parts, view[done : self.offsets[-1]]]), np.uint8)
        return type(self)(data, np.cumsum(np.concatenate([[0], sizes])))

    def fingerprints(self, threads: int) -> np.ndarray:
        """Equal for texts that differ only in case, spacing and punctuation."""
        from sortal.kernels.tokens import fingerprints

        return self.map_chunks(lambda chunk: fingerprints(chunk.data, chunk.offsets), threads)
