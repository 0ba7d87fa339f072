"""A model with everything above it: what every interface predicts with."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sortal.data.examples import Label, Task
from sortal.data.texts import Texts
from sortal.decide.abstain import Abstention
from sortal.decide.deciders import Decider, Predictions
from sortal.models.base import Model, Step
from sortal.settings import Settings


@dataclass(frozen=True)
class Predictor:
    task: Task
    labels: list[Label]
    model: Model
    decider: Decider
    settings: Settings
    fingerprints: np.ndarray  # Of the texts that it learned from, sorted.
    abstention: Abstention | None = None
    history: list[Step] = field(default_factory=list)
    validation: dict[str, Any] | None = None
    columns: dict[str, Any] | None = None  # The layout of the file that it was trained on.
    indicator: bool = False  # Its labels came as a matrix of 0 and 1, and go back as one.

    def predict(self, inputs: Texts, threads: int) -> Predictions:
        return self.predict_clean(inputs.without_markup(), threads)

    def predict_clean(self, inputs: Texts, threads: int) -> Predictions:
        """For texts whose markup is already gone, as in Examples."""
        return self.judge(self.model.score(inputs, threads), inputs.blank())

    def judge(self, scores: np.ndarray, blank: np.ndarray) -> Predictions:
        scores[blank] = np.nan
        decision = self.decider.decide(scores)
        sure = self.abstention.answers(decision.confidence) if self.abstention else True
        return Predictions(**vars(decision), blank=blank, answered=sure & ~blank)

    def has_seen(self, inputs: Texts, threads: int) -> np.ndarray:
        prints = inputs.fingerprints(threads)
        places = np.searchsorted(self.fingerprints, prints).clip(max=len(self.fingerprints) - 1)
        return self.fingerprints[places] == prints

    @property
    def batch_rows(self) -> int:
        """How many texts to score at once, for their probabilities to take little memory."""
        return max(2_000_000 // len(self.labels), 1)
