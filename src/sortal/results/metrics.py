"""Scores, tallied a batch at a time so that memory stays flat."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sortal import limits
from sortal.data.examples import Label, Targets, Task
from sortal.decide.deciders import Predictions

BINS = 15
MOST_CONFUSIONS = 10


@dataclass(frozen=True)
class Quality:
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class LabelQuality(Quality):
    label: Label


@dataclass(frozen=True)
class Confusion:
    label: Label
    prediction: Label
    rows: int


@dataclass(frozen=True)
class Baseline:
    """The scores of always guessing the commonest training label."""

    label: Label
    accuracy: float
    macro_f1: float
    micro_f1: float


@dataclass(frozen=True)
class Scores:
    rows: int
    accuracy: float  # With several labels, the share of rows whose whole list is right.
    accuracy_interval: tuple[float, float]
    macro_f1: float
    micro_f1: float
    baseline: Baseline
    calibration_error: float
    answered: float
    answered_error: float | None
    macro: Quality
    weighted: Quality
    per_class: list[LabelQuality]
    confusions: list[Confusion]


def interval(hits: float, rows: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share."""
    z2 = 1.959964**2
    reach = (z2 * (hits * (rows - hits) / rows + z2 / 4)) ** 0.5
    low, high = ((hits + z2 / 2 + sign * reach) / (rows + z2) for sign in (-1, 1))
    return max(low, 0), min(high, 1)


class Confidences:
    """How confidence bears on being right, which every task tallies alike."""

    def __init__(self) -> None:
        self.bins = np.zeros((3, BINS))  # Rows, right ones, and summed confidence.
        self.answered = self.answered_wrong = 0

    @property
    def rows(self) -> int:
        return int(self.bins[0].sum())

    def count(self, predictions: Predictions, rows: np.ndarray, right: np.ndarray) -> None:
        confidence, answered = predictions.confidence[rows], predictions.answered[rows]
        bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
        self.bins += [np.bincount(bins, weights, BINS) for weights in (None, right, confidence)]
        self.answered += int(answered.sum())
        self.answered_wrong += int((answered & ~right).sum())

    def summary(self) -> dict[str, Any]:
        return {
            "calibration_error": float(np.abs(self.bins[1] - self.bins[2]).sum() / self.rows),
            "answered": self.answered / self.rows,
            "answered_error": self.answered_wrong / self.answered if self.answered else None,
        }


class Tally(Confidences):
    def __init__(self, task: Task, labels: list[Label], shares: Sequence[float]) -> None:
        """`labels` may grow between batches, as the data shows ones that the model lacks."""
        super().__init__()
        self.task, self.labels, self.commonest = task, labels, int(np.argmax(shares))
        self.hits, self.predicted, self.support = np.zeros((3, limits.LABELS), np.int64)
        self.confusions: Counter[tuple[int, int]] = Counter()
        self.only_commonest = 0

    def add(self, predictions: Predictions, truth: Targets, rows: np.ndarray | None = None) -> None:
        rows = np.arange(len(truth)) if rows is None else rows
        chosen, truth = predictions.chosen.take(rows), truth.take(rows)
        right = truth.equals(chosen)
        np.add.at(self.hits, chosen.ids[truth.holds(chosen)], 1)
        np.add.at(self.predicted, chosen.ids, 1)
        np.add.at(self.support, truth.ids, 1)
        self.count(predictions, rows, right)
        alone = truth.ids[truth.starts[:-1][truth.sizes == 1]]
        self.only_commonest += int((alone == self.commonest).sum())
        if self.task is Task.ONE:
            wrong = truth.ids[~right].tolist(), chosen.ids[~right].tolist()
            self.confusions.update(zip(*wrong, strict=True))

    def totals(self, labels: int = limits.LABELS) -> np.ndarray:
        """What `merits` needs. The totals of several tallies can be added up."""
        return np.stack([self.hits[:labels], self.predicted[:labels], self.support[:labels]])

    @staticmethod
    def merits(totals: np.ndarray) -> dict[str, Any]:
        hits, both = 2 * totals[0], totals[1] + totals[2]
        macro = (hits / both.clip(1)).sum() / max(np.count_nonzero(both), 1)
        return {"macro_f1": float(macro), "micro_f1": float(hits.sum() / max(both.sum(), 1))}

    def scores(self) -> Scores:
        """Averages cover the labels that occur in the truth or the predictions."""
        used, rows = np.flatnonzero(self.support + self.predicted), self.rows
        hits, predicted, support = self.hits[used], self.predicted[used], self.support[used]
        table = np.stack(
            [hits / predicted.clip(1), hits / support.clip(1), 2 * hits / (predicted + support)]
        )
        total, right, common = int(support.sum()), self.bins[1].sum(), self.support[self.commonest]
        guessed = max(np.count_nonzero(support) + (common == 0), 1)
        macro = table.sum(axis=1) / max(len(used), 1)
        weighted = (table * support).sum(axis=1) / max(total, 1)
        commonest = sorted(self.confusions.items(), key=lambda item: (-item[1], item[0]))
        return Scores(
            rows=rows,
            accuracy=float(right / rows),
            accuracy_interval=interval(float(right), rows),
            **self.merits(self.totals()),
            baseline=Baseline(
                self.labels[self.commonest],
                self.only_commonest / rows,
                float(2 * common / (rows + common) / guessed),
                float(2 * common / (rows + total)),
            ),
            **self.summary(),
            macro=_quality(macro, total),
            weighted=_quality(weighted, total),
            per_class=[
                LabelQuality(**vars(_quality(table[:, at], support[at])), label=self.labels[label])
                for at, label in enumerate(used)
            ],
            confusions=[
                Confusion(self.labels[label], self.labels[prediction], times)
                for (label, prediction), times in commonest[:MOST_CONFUSIONS]
            ],
        )


def _quality(values: np.ndarray, support: int) -> Quality:
    precision, recall, f1 = values.tolist()
    return Quality(precision, recall, f1, int(support))
