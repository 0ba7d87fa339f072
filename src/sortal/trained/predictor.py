"""A model with everything above it: what every interface predicts with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sortal.data.examples import Examples, Label, Targets, Task
from sortal.data.questions import Inputs, Question, Questions
from sortal.data.texts import Texts
from sortal.decide.abstain import Abstention
from sortal.decide.deciders import BestCandidate, Decider, Predictions
from sortal.errors import SortalError
from sortal.models.base import Model, Step
from sortal.results.explain import Explanation, leads, spans_of
from sortal.results.metrics import Scores, Tally
from sortal.results.ranking import RankScores, RankTally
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

    def predict(self, inputs: Inputs, threads: int) -> Predictions:
        return self.predict_clean(inputs.without_markup(), threads)

    def predict_clean(self, inputs: Inputs, threads: int) -> Predictions:
        """For texts whose markup is already gone, as in Examples."""
        return self.judge(self.model.score(inputs, threads), inputs.blank())

    def judge(self, scores: np.ndarray, blank: np.ndarray) -> Predictions:
        scores[blank] = np.where(np.isinf(scores[blank]), -np.inf, np.nan)
        decision = self.decider.decide(scores)
        sure = self.abstention.answers(decision.confidence) if self.abstention else True
        return Predictions(**vars(decision), blank=blank, answered=sure & ~blank)

    def answers(self, made: Predictions, questions: Sequence[Any] = ()) -> list[Any]:
        """Each row's label, list of labels or candidate's key; None where there is no answer."""
        chosen: list[Any]
        if self.task is Task.QUESTION:
            chosen = list(map(Question.key, questions, made.chosen.ids.tolist()))
        else:
            chosen = [[self.labels[number] for number in row] for row in made.chosen.lists()]
            chosen = chosen if self.task is Task.SEVERAL else [label for (label,) in chosen]
        return [own if sure else None for own, sure in zip(chosen, made.answered, strict=True)]

    def has_seen(self, inputs: Inputs, threads: int) -> np.ndarray:
        prints = inputs.fingerprints(threads)
        known = self.fingerprints
        return np.searchsorted(known, prints, "right") > np.searchsorted(known, prints)

    def right(self, predictions: Predictions, truth: Targets) -> np.ndarray:
        """Whether each prediction is right: any right candidate, or exactly the right labels."""
        return (truth.holds if self.task is Task.QUESTION else truth.equals)(predictions.chosen)

    def tally(self, labels: list[Label] | None = None) -> Tally | RankTally:
        if isinstance(self.decider, BestCandidate):
            return RankTally()
        return Tally(self.task, labels or self.labels, self.decider.shares)

    def scores_on(self, examples: Examples, threads: int) -> Scores | RankScores:
        if not len(examples):
            raise SortalError("No row has both a text and a label, so there is nothing to score.")
        tally = self.tally(examples.labels)
        for part in examples.slices(self.batch_rows):
            tally.add(self.predict_clean(part.inputs, threads), part.targets)
        return tally.scores()

    def explain(self, item: str | Question, threads: int) -> Explanation:
        inputs = Texts.of([item]) if isinstance(item, str) else Questions.of([item])
        made = self.predict(inputs, threads)
        best, (prediction,) = int(np.nanargmax(made.probabilities[0])), self.answers(made, [item])
        if made.blank[0]:
            return Explanation(item if isinstance(item, str) else "", None, None, None)
        confidence = float(made.confidence[0])
        if isinstance(item, str):
            spans = spans_of(self.model, leads(self.task, len(self.labels), [best]), item, threads)
            return Explanation(item, prediction, confidence, self.labels[best], spans)
        text, key = item.candidates[best], item.key(best)
        clean = Questions.of([item]).without_markup()[0]
        spans = spans_of(self.model, leads(self.task, 1, [0]), text, threads, clean)
        attention = self.model.attention(clean, best)
        return Explanation(text, prediction, confidence, key, spans, item.text, attention)

    @property
    def batch_rows(self) -> int:
        """How many texts to score at once, so that memory stays small."""
        return 2_000_000 // len(self.labels) if self.labels and self.model.quick else 500
