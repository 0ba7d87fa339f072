"""What every model is given, and what it gives back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from sortal.data.examples import Examples, Task
from sortal.data.questions import Question
from sortal.data.split import Plan
from sortal.data.texts import Texts
from sortal.errors import SortalError
from sortal.models.words import WordVectors
from sortal.settings import Settings


@dataclass(frozen=True)
class Step:
    """A point on the learning curve. Accuracy is that of each row's best label."""

    epoch: float
    seconds: float
    loss: float
    accuracy: float
    valid_loss: float | None = None
    valid_accuracy: float | None = None


@dataclass(frozen=True)
class Watcher:
    """Hears how training is going. It may be called from any thread."""

    progress: Callable[[str, float], None] = lambda activity, done: None
    step: Callable[[Step], None] = lambda step: None


@dataclass(frozen=True)
class Lesson:
    examples: Examples
    plan: Plan
    settings: Settings
    watcher: Watcher = field(default_factory=Watcher)
    deadline: float = math.inf  # On the clock of `time.monotonic`.
    checkpoint: Path | None = None  # Where a slow model may keep its progress.
    resume: bool = False
    stoppable: bool = False  # Ctrl-C ends a long training early, and its model is still wanted.
    runner: Callable[..., None] | None = None  # Runs the training loop elsewhere; see `Loop.run`.


@dataclass(frozen=True)
class Fitted:
    model: "Model"
    held_scores: np.ndarray  # Each row was scored by a model that never saw it.
    held: np.ndarray  # Those rows: `plan.held`, or as many of them as there was time for.
    learned: np.ndarray  # The rows that `model` learned from.
    history: list[Step] = field(default_factory=list)


@dataclass(frozen=True)
class Parts:
    """A model as it is stored: JSON values, and the contents of files by name."""

    config: dict[str, Any]
    files: dict[str, bytes]

    def files_under(self, prefix: str) -> dict[str, bytes]:
        """For a model that is stored inside another."""
        return {f"{prefix}.{name}": content for name, content in self.files.items()}

    def inner(self, prefix: str, config: dict[str, Any]) -> "Parts":
        names = (name.partition(".") for name in self.files)
        own = {rest: self.files[f"{first}.{rest}"] for first, _, rest in names if first == prefix}
        return Parts(config, own)


@dataclass(frozen=True)
class Attention:
    """`weights` has a row per question word and a column, which sums to 1, per candidate word."""

    question_words: list[str]
    candidate_words: list[str]
    weights: list[list[float]]


class Model(ABC):
    name: ClassVar[str]
    tasks: ClassVar[frozenset[Task]] = frozenset({Task.ONE, Task.SEVERAL})
    options: ClassVar[frozenset[str]]  # The settings of its own that it takes.
    cheap: ClassVar[bool] = True  # Worth training once per fold, and again on all rows.

    @classmethod
    @abstractmethod
    def fit(cls, lesson: Lesson) -> Fitted: ...

    @abstractmethod
    def score(self, inputs: Any, threads: int) -> np.ndarray:
        """A row per input and a column per label or candidate; larger is likelier.

        A row depends on its own text alone. It is NaN where the model recognises nothing.
        """

    @property
    def quick(self) -> bool:
        """Whether a text takes microseconds, as it does without an encoder."""
        return True

    @property
    def linear(self) -> "Model | None":
        """The model, or the part of it, that has a weight for each word."""
        return self if self.quick else None

    def attribute(self, text: Texts, mixes: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """For one text: each word's bytes, and its exact part in `scores @ mixes`, if known."""
        return None

    def attention(self, question: Question, candidate: int) -> Attention | None:
        return None

    @cached_property
    def word_vectors(self) -> WordVectors:
        raise SortalError(f"A {self.name} model has no word vectors.", "train with --model bag")

    def exported(self, form: str) -> dict[str, bytes]:
        """The files of a folder that transformers or ONNX Runtime reads."""
        raise SortalError(
            f"A {self.name} model cannot be exported to {form}.", "train with --model transformer"
        )

    @abstractmethod
    def to_parts(self) -> Parts: ...

    @classmethod
    @abstractmethod
    def from_parts(cls, parts: Parts) -> Self: ...


def diverged() -> SortalError:
    return SortalError("Training diverged, so no model was saved.", "a lower --learning-rate")
