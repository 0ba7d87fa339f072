"""Scores for answer selection.

Top-1 accuracy, MAP and MRR cover the questions that have both right and wrong candidates, since
on the others every order is as good. Among tied candidates, the wrong ones rank first.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sortal.data.examples import Targets
from sortal.decide.deciders import Predictions
from sortal.results.metrics import Confidences, interval


@dataclass(frozen=True)
class Chance:
    """What a random order scores, on average."""

    accuracy: float
    map: float
    mrr: float


@dataclass(frozen=True)
class Pairs:
    """Each candidate on its own, counted as right at a probability of 0.5 or more."""

    rows: int
    accuracy: float
    precision: float
    recall: float
    share_right: float


@dataclass(frozen=True)
class RankScores:
    rows: int
    ranked: int  # The questions with both right and wrong candidates.
    accuracy: float
    accuracy_interval: tuple[float, float]
    map: float
    mrr: float
    baseline: Chance
    pairs: Pairs
    calibration_error: float
    answered: float
    answered_error: float | None


def _by_chance(count: int, right: int) -> list[float]:
    ranks = np.arange(1, count + 1)
    precision = (right - 1 + (count - right) * (1 / ranks).sum() / count) / (count - 1)
    hit = (right / (count - ranks + 1)).clip(max=1)  # At a rank, given none before it.
    first = hit * np.r_[1, np.cumprod(1 - hit)[:-1]]
    return [right / count, precision, (first / ranks).sum()]


class RankTally(Confidences):
    def __init__(self) -> None:
        super().__init__()
        self.ranked, self.sums = 0, np.zeros(6)
        self.pairs = np.zeros(4, np.int64)  # By 2 × right + predicted right.

    def add(self, predictions: Predictions, truth: Targets, rows: np.ndarray | None = None) -> None:
        rows = np.arange(len(truth)) if rows is None else rows
        probabilities, truth = predictions.probabilities[rows], truth.take(rows)
        self.count(predictions, rows, truth.holds(predictions.chosen.take(rows)))
        for scores, right in zip(probabilities, truth.dense(probabilities.shape[1]), strict=True):
            scores, right = scores[~np.isnan(scores)], right[~np.isnan(scores)]
            self.pairs += np.bincount(2 * right + (scores >= 0.5), minlength=4)
            if right.any() and not right.all():
                ranks = 1 + np.flatnonzero(right[np.lexsort((right, -scores))])
                precision = (np.arange(1, len(ranks) + 1) / ranks).mean()
                chance = _by_chance(len(right), len(ranks))
                self.sums += [ranks[0] == 1, precision, 1 / ranks[0], *chance]
                self.ranked += 1

    def totals(self, labels: int = 0) -> np.ndarray:
        """What `merits` needs. The totals of several tallies can be added up."""
        return np.r_[self.sums[1:3], self.ranked]

    @staticmethod
    def merits(totals: np.ndarray) -> dict[str, Any]:
        return dict(zip(("map", "mrr"), (totals[:2] / max(totals[2], 1)).tolist(), strict=True))

    def scores(self) -> RankScores:
        accuracy, _, _, *chance = (self.sums / max(self.ranked, 1)).tolist()
        rejected, accepted_wrongly, missed, found = self.pairs.tolist()
        total = int(self.pairs.sum())
        return RankScores(
            rows=self.rows,
            ranked=self.ranked,
            accuracy=accuracy,
            accuracy_interval=interval(self.sums[0], self.ranked) if self.ranked else (0, 1),
            **self.merits(self.totals()),
            baseline=Chance(*chance),
            pairs=Pairs(
                total,
                (found + rejected) / total,
                found / max(found + accepted_wrongly, 1),
                found / max(found + missed, 1),
                (found + missed) / total,
            ),
            **self.summary(),
        )
