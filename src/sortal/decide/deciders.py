"""One decider per task. Each is fitted on held-out scores, and is stored as plain JSON."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sortal.data.examples import Targets, Task
from sortal.decide import thresholds
from sortal.decide.calibrate import bent, fit_logistic, fit_softmax, logit, sigmoid, softmax

MOST_CELLS = 1_500_000  # Enough held-out scores to fit a few numbers.
MOST_RIVALRY = 0.9  # How much of a candidate's score its question's best may take away.


@dataclass(frozen=True)
class Decision:
    probabilities: np.ndarray  # A row per input.
    chosen: Targets
    confidence: np.ndarray  # The probability that `chosen` is exactly right.


@dataclass(frozen=True)
class Predictions(Decision):
    blank: np.ndarray
    answered: np.ndarray  # False for a blank text, and where the model abstains.


def _usable(scores: np.ndarray, targets: Targets) -> tuple[np.ndarray, Targets]:
    rows = np.flatnonzero(~np.isnan(scores[:, 0]))
    rows = rows[:: max(1, round(scores.size / MOST_CELLS))]
    return scores[rows], targets.take(rows)


@dataclass(frozen=True)
class OneLabel:
    scale: float
    power: float
    shares: list[float]  # Of the training rows: the answer for a text with nothing to go on.
    leanings: list[float]  # The logarithms of the user's class weights.

    @classmethod
    def fit(
        cls, scores: np.ndarray, targets: Targets, learned: Targets, weights: np.ndarray
    ) -> Self:
        scores, targets = _usable(scores, targets)
        curve = fit_softmax(scores, scores.argmax(axis=1) == targets.ids)
        shares = np.bincount(learned.ids, minlength=len(weights)) / len(learned)
        return cls(*curve, shares.tolist(), np.log(weights).tolist())

    def decide(self, scores: np.ndarray) -> Decision:
        logits = self.scale * bent(scores.astype(np.float64), self.power)
        logits[np.isnan(scores[:, 0])] = np.log(np.maximum(self.shares, 1e-12))
        probabilities = softmax(logits + self.leanings)
        return _best(probabilities, probabilities.argmax(axis=1))


@dataclass(frozen=True)
class SeveralLabels:
    curve: list[float]  # A label's logit, from its score, its log-share and 1.
    shares: list[float]
    leanings: list[float]
    thresholds: list[float]
    at_least_one: bool  # No training row was without a label.
    list_curve: list[float]  # The whole list's logit, from what its labels' product gives, and 1.

    @classmethod
    def fit(
        cls, scores: np.ndarray, targets: Targets, learned: Targets, weights: np.ndarray
    ) -> Self:
        scores, targets = _usable(scores, targets)
        width = len(weights)
        truth = targets.dense(width)
        shares = (np.bincount(learned.ids, minlength=width) + 0.5) / (len(learned) + 1)
        features = np.stack(np.broadcast_arrays(scores, np.log(shares), 1.0)).reshape(3, -1)
        curve = fit_logistic(features, truth.ravel(), [2, 0, 0])
        always = bool(learned.sizes.all())
        plain = cls(curve, shares.tolist(), [0.0] * width, [0.5] * width, always, [1, 0])
        tuned = thresholds.tune(plain._probabilities(scores), truth, shares, always)
        leaning = replace(plain, thresholds=tuned.tolist(), leanings=np.log(weights).tolist())
        decision = leaning.decide(scores)
        features = np.stack(np.broadcast_arrays(logit(decision.confidence), 1.0))
        exact = (decision.chosen.dense(width) == truth).all(axis=1)
        return replace(leaning, list_curve=fit_logistic(features, exact, [1, 0]))

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        scale, rarity, shift = self.curve
        logits = scale * scores.astype(np.float64) + rarity * np.log(self.shares) + shift
        logits[np.isnan(scores[:, 0])] = logit(np.array(self.shares))
        return sigmoid(logits + self.leanings)

    def decide(self, scores: np.ndarray) -> Decision:
        probabilities = self._probabilities(scores)
        chosen = thresholds.apply(probabilities, np.array(self.thresholds), self.at_least_one)
        product = np.where(chosen, probabilities, 1 - probabilities).prod(axis=1)
        confidence = sigmoid(self.list_curve[0] * logit(product) + self.list_curve[1])
        unrecognised = np.isnan(scores[:, 0])  # The curve was fitted on other kinds of row.
        confidence[unrecognised] = product[unrecognised]
        labels = Targets.of_sizes(chosen.sum(axis=1), np.nonzero(chosen)[1])
        return Decision(probabilities, labels, confidence)


@dataclass(frozen=True)
class BestCandidate:
    """Scores are a row per question, filled out with -inf. Probabilities are, with NaN."""

    curve: list[float]  # A candidate's logit, from its score, its question's soft maximum and 1.
    exclusive: bool  # Every training question had one right answer, so a softmax serves instead.

    @classmethod
    def fit(cls, scores: np.ndarray, targets: Targets, learned: Targets, _: np.ndarray) -> Self:
        truth, real = targets.dense(scores.shape[1]), np.isfinite(scores)
        if (learned.sizes == 1).all():
            right = truth[np.arange(len(scores)), scores.argmax(axis=1)]
            return cls(list(fit_softmax(scores, right)), exclusive=True)
        features = np.stack(np.broadcast_arrays(scores, _soft_maximum(scores), 1.0))
        features, truth = features[:, real], truth[real]
        scale, rivals, shift = fit_logistic(features, truth, [1, 0, 0])
        if rivals < -MOST_RIVALRY * scale:  # Else a better best candidate could seem less likely.
            tied = np.stack([features[0] - MOST_RIVALRY * features[1], features[2]])
            scale, shift = fit_logistic(tied, truth, [1, 0])
            rivals = -MOST_RIVALRY * scale
        return cls([scale, rivals, shift], exclusive=False)

    def decide(self, scores: np.ndarray) -> Decision:
        scores = np.where(np.isnan(scores), 0, scores).astype(np.float64)
        if self.exclusive:
            logits = self.curve[0] * bent(scores, self.curve[1])
            probabilities = np.exp(logits - _soft_maximum(logits))
        else:
            scale, rivals, shift = self.curve
            probabilities = sigmoid(scale * scores + rivals * _soft_maximum(scores) + shift)
        probabilities[np.isinf(scores)] = np.nan
        return _best(probabilities, scores.argmax(axis=1))


def _soft_maximum(scores: np.ndarray) -> np.ndarray:
    """Added up in sorted order, so that not even rounding depends on a candidate's position."""
    return np.logaddexp.reduce(np.sort(scores, axis=1), axis=1, keepdims=True)


def _best(probabilities: np.ndarray, best: np.ndarray) -> Decision:
    rows = np.arange(len(best) + 1)
    return Decision(probabilities, Targets(rows, best), probabilities[rows[:-1], best])


Decider = OneLabel | SeveralLabels | BestCandidate
DECIDERS: dict[Task, type[Decider]] = {
    Task.ONE: OneLabel,
    Task.SEVERAL: SeveralLabels,
    Task.QUESTION: BestCandidate,
}
