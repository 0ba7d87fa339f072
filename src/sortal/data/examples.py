"""Labelled examples, checked and ready to learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np

from sortal.errors import SortalError, count

Label = str | int | float | bool


class Task(StrEnum):
    ONE = "one-label"
    SEVERAL = "several-labels"
    QUESTION = "question"  # Its labels are the positions of its right candidates.


@dataclass(frozen=True)
class Targets:
    """What is right: for row `i`, the label numbers `ids[starts[i]:starts[i + 1]]`."""

    starts: np.ndarray
    ids: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> Self:
        sizes = np.fromiter(map(len, rows), np.int64, len(rows))
        return cls.of_sizes(sizes, np.fromiter(chain.from_iterable(rows), np.int64))

    @classmethod
    def of_sizes(cls, sizes: np.ndarray, ids: np.ndarray) -> Self:
        return cls(np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)]), ids.astype(np.int64))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __add__(self, other: Self) -> Self:
        return self.of_sizes(np.r_[self.sizes, other.sizes], np.r_[self.ids, other.ids])

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def rows(self) -> np.ndarray:
        """The row of each of `ids`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def take(self, rows: np.ndarray) -> Self:
        sizes = self.sizes[rows]
        shifts = np.repeat(self.starts[rows] - (np.cumsum(sizes) - sizes), sizes)
        return self.of_sizes(sizes, self.ids[shifts + np.arange(len(shifts))])

    def holds(self, other: Self) -> np.ndarray:
        """For each of `other.ids`, whether the same row here has it too."""
        return np.isin(other.rows << 32 | other.ids, self.rows << 32 | self.ids, kind="sort")

    def equals(self, other: Self) -> np.ndarray:
        shared = np.bincount(other.rows, self.holds(other), len(self))
        return (shared == self.sizes) & (shared == other.sizes)

    def lists(self) -> list[list[int]]:
        ids = self.ids.tolist()
        return [ids[start:end] for start, end in pairwise(self.starts.tolist())]

    def dense(self, width: int) -> np.ndarray:
        matrix = np.zeros((len(self), width), bool)
        matrix[self.rows, self.ids] = True
        return matrix


@dataclass(frozen=True)
class Examples:
    task: Task
    labels: list[Label]
    inputs: Any  # Questions for that task, and otherwise Texts.
    targets: Targets
    weights: np.ndarray
    rows: np.ndarray  # Where each example stood in the user's data, from 0.
    groups: np.ndarray | None = None  # Rows with one number stay on one side of any split.
    times: np.ndarray | None = None  # Larger is newer.

    def __len__(self) -> int:
        return len(self.rows)

    def __add__(self, other: Self) -> Self:
        """Both sets, which have the same labels, with no groups or times."""
        return type(self)(
            self.task,
            self.labels,
            self.inputs + other.inputs,
            self.targets + other.targets,
            np.r_[self.weights, other.weights],
            np.r_[self.rows, other.rows],
        )

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            inputs=self.inputs.take(rows),
            targets=self.targets.take(rows),
            weights=self.weights[rows],
            rows=self.rows[rows],
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
        )

    def label_counts(self) -> np.ndarray:
        return np.bincount(self.targets.ids, minlength=len(self.labels))

    def balanced_weights(self, rows: np.ndarray, power: float, most: float) -> np.ndarray:
        """Row weights that average 1 over `rows`, raised up to `most` times for rare labels."""
        counts = np.bincount(self.targets.take(rows).ids, minlength=len(self.labels))
        boosts = ((counts.max() / counts.clip(1)) ** power).clip(1, most)
        weights = np.ones(len(self))
        if self.task is not Task.QUESTION:
            np.maximum.at(weights, self.targets.rows, boosts[self.targets.ids])
        weights *= self.weights
        return weights / weights[rows].mean()

    def slices(self, size: int) -> Iterator[Self]:
        for start in range(0, len(self), size):
            yield (
                self if len(self) <= size else self.take(np.arange(len(self))[start : start + size])
            )

    def check_learnable(self) -> None:
        counts = self.label_counts()
        if not len(self):
            raise SortalError(
                "No row has both a text and a label, so there is nothing to learn.",
                "check the columns that were chosen, or name them with --text and --label",
            )
        if self.task is Task.QUESTION and not counts.any():
            raise SortalError("No question has a right answer, so there is nothing to learn.")
        if not counts.any():
            raise SortalError("No row has any label, so there is nothing to learn.")
        if self.task is Task.ONE and len(self.labels) == 1:
            raise SortalError(
                f'Every row has the label "{self.labels[0]}". Sorting needs at least two classes.',
                "add examples of another class, or name another column with --label",
            )
        if self.task is Task.ONE and counts.max() == 1:
            raise SortalError(
                f"The label differs on each of the {count(len(self), 'row')}, like an id, "
                "so no class has two examples.",
                "name the column of classes with --label, or add examples",
            )
