"""Questions with candidate answers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from sortal import limits
from sortal.data.texts import Texts
from sortal.errors import SortalError, excerpt, listing

Key = str | int
_OTHERS = r"(?: of)? (?:the above|above|these|them|the choices|the options)\W*"
_ALL = re.compile(rf"\W*(?:all|both){_OTHERS}", re.IGNORECASE)
_REFERS = re.compile(rf"\W*(?:all|both|any|two|none|neither){_OTHERS}", re.IGNORECASE)


@dataclass(frozen=True)
class Question:
    text: str
    candidates: list[str]
    keys: list[str] | None = None  # What the user calls each candidate, such as a letter.
    context: str = ""
    answers: list[int] | None = None  # None where it has not been labelled.

    def key(self, index: int) -> Key:
        return index if self.keys is None else self.keys[index]

    def spelled_out(self) -> list[str]:
        """The candidates, with "all of the above" replaced by the others, in no given order."""
        plain = sorted(own for own in self.candidates if not _REFERS.fullmatch(own))
        every = ", ".join(own.rstrip(" .") for own in plain)
        return [every if plain and _ALL.fullmatch(own) else own for own in self.candidates]

    def checked(self, where: str) -> Self:
        fault = ""
        if not any(candidate.strip() for candidate in self.candidates):
            fault = "has no candidates"
        elif len(self.candidates) > limits.CANDIDATES:
            fault = f"has more candidates than the limit of {limits.CANDIDATES:,}"
        if fault:
            raise SortalError(f'{where} ("{excerpt(self.text)}") {fault}.')
        return self

    def not_among(self, answer: object, where: str) -> SortalError:
        known = listing(self.keys) if self.keys else f"0 to {len(self.candidates) - 1}"
        return SortalError(
            f'{where} ("{excerpt(self.text)}") has the answer "{excerpt(answer)}", which is not '
            f"among its candidates: give a candidate's text, or one of {known}."
        )


@dataclass(frozen=True)
class Questions:
    """Question `i` has the candidates from `starts[i]` up to `starts[i + 1]`."""

    texts: Texts
    contexts: Texts
    candidates: Texts
    starts: np.ndarray

    @classmethod
    def of(cls, questions: Sequence[Question]) -> Self:
        return cls(
            Texts.of(question.text for question in questions),
            Texts.of(question.context for question in questions),
            Texts.of(chain.from_iterable(question.candidates for question in questions)),
            np.cumsum([0, *(len(question.candidates) for question in questions)]),
        )

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, row: int) -> Question:
        own = [self.candidates[at] for at in range(self.starts[row], self.starts[row + 1])]
        return Question(self.texts[row], own, None, self.contexts[row])

    def __iter__(self) -> Iterator[Question]:
        return map(self.__getitem__, range(len(self)))

    def __add__(self, other: Self) -> Self:
        return self.of([*self, *other])

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def buffers(self) -> tuple[np.ndarray, ...]:
        return *self.texts.buffers, *self.contexts.buffers, *self.candidates.buffers, self.starts

    def take(self, rows: np.ndarray) -> Self:
        return self.of([self[row] for row in rows])

    def blank(self) -> np.ndarray:
        return self.texts.blank() & self.contexts.blank()

    def without_markup(self) -> Self:
        parts = self.texts, self.contexts, self.candidates
        texts, contexts, candidates = (part.without_markup() for part in parts)
        return type(self)(texts, contexts, candidates, self.starts)

    def fingerprints(self, threads: int) -> np.ndarray:
        """A question is the same one whatever its candidates."""
        return self.texts.fingerprints(threads) + np.uint64(3) * self.contexts.fingerprints(threads)

    def spread(self, scores: np.ndarray) -> np.ndarray:
        """One score per candidate as a row per question, filled out with -inf."""
        matrix = np.full((len(self), self.counts.max(initial=1)), -np.inf, np.float32)
        matrix[np.arange(matrix.shape[1]) < self.counts[:, None]] = scores
        return matrix


Inputs = Texts | Questions
