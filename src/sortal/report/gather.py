"""What a report needs beyond the scores, kept in bounded memory as rows stream by."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from sortal.data.examples import Examples, Label, Task
from sortal.decide.deciders import Predictions
from sortal.trained.predictor import Predictor

NONE = -1  # With several labels: stands opposite one that was only missed, or only added.
SHARES = 100  # Random shares of the rows, which are resampled for intervals.
CONFIDENCE_BINS = 1_000
LENGTH_EDGES = np.unique(np.round(2 ** np.arange(0, 24.5, 0.5)).astype(int))
PER_CELL, MOST_KEPT_CELLS, EXCERPT = 5, 20_000, 300
MOST_MISTAKES, MOST_RIGHT, MOST_SAMPLED = 20, 5, 4_000


@dataclass(frozen=True, order=True)
class Case:
    priority: float
    item: Any = field(compare=False)  # A text, or a question.
    truth: list[int] = field(compare=False, default_factory=list)
    chosen: list[int] = field(compare=False, default_factory=list)


def _keep(heap: list[Case], most: int, priority: float, make: Callable[[], Case]) -> None:
    if len(heap) < most:
        heapq.heappush(heap, make())
    elif priority > heap[0].priority:
        heapq.heapreplace(heap, make())


class Gathered:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.labels = predictor, list[Label]()
        self.random = np.random.default_rng(0)
        # By whether they cover only rows unseen in training.
        self.shares = {only: [predictor.tally() for _ in range(SHARES)] for only in (False, True)}
        self.confidence = np.zeros((2, CONFIDENCE_BINS))  # Rows, and wrong ones.
        self.lengths = np.zeros(len(LENGTH_EDGES), int)
        self.cells: Counter[tuple[int, int]] = Counter()
        self.examples: defaultdict[tuple[int, int], list[Case]] = defaultdict(list)
        self.mistakes: list[Case] = []
        self.successes: list[Case] = []
        self.sample: list[Case] = []

    def add(self, examples: Examples, predictions: Predictions, unseen: np.ndarray) -> None:
        self.labels, asking = examples.labels, examples.task is Task.QUESTION
        shares = self.random.integers(SHARES, size=len(examples))
        for only, tallies in self.shares.items():
            for share in np.unique(shares):
                rows = np.flatnonzero((shares == share) & (unseen | (not only)))
                tallies[share].add(predictions, examples.targets, rows)
        right = self.predictor.right(predictions, examples.targets)
        bins = (predictions.confidence * CONFIDENCE_BINS).astype(int).clip(max=CONFIDENCE_BINS - 1)
        self.confidence += [np.bincount(bins, own, CONFIDENCE_BINS) for own in (None, ~right)]
        texts = list(examples.inputs.texts if asking else examples.inputs)
        places = np.searchsorted(LENGTH_EDGES, list(map(len, texts)), "right") - 1
        self.lengths += np.bincount(places.clip(0), minlength=len(LENGTH_EDGES))

        truths, choices = examples.targets.lists(), predictions.chosen.lists()
        draws = self.random.random(len(examples)).tolist()
        for row, confidence in enumerate(predictions.confidence.tolist()):

            def case(row: int = row, confidence: float = confidence) -> Case:
                return Case(confidence, examples.inputs[row], truths[row], choices[row])

            if not right[row]:
                _keep(self.mistakes, MOST_MISTAKES, confidence, case)
            elif asking:
                _keep(self.successes, MOST_RIGHT, confidence, case)
            if not asking:
                self._count(texts[row], truths[row], choices[row], confidence, draws[row])

    def _count(
        self, text: str, truth: list[int], chosen: list[int], confidence: float, draw: float
    ) -> None:
        cells = [(label, label) for label in truth if label in chosen]
        if truth != chosen:
            missed, added = set(truth) - set(chosen), set(chosen) - set(truth)
            cells += product(missed or [NONE], added or [NONE])
        for cell in cells:
            self.cells[cell] += 1
            if cell in self.examples or len(self.examples) < MOST_KEPT_CELLS:
                own = self.examples[cell]
                _keep(own, PER_CELL, confidence, lambda: Case(confidence, text[: EXCERPT + 1]))
        _keep(self.sample, MOST_SAMPLED, draw, lambda: Case(draw, text[:2_000], truth, chosen))

    def intervals(self, only_unseen: bool) -> dict[str, tuple[float, float]]:
        """95% bootstrap intervals for the scores that are not a plain share of rows."""
        tallies = self.shares[only_unseen]
        totals = np.array([tally.totals(len(self.labels)) for tally in tallies])
        draws = np.random.default_rng(0).multinomial(SHARES, [1 / SHARES] * SHARES, 500)
        merits = [tallies[0].merits(np.tensordot(draw, totals, 1)) for draw in draws]
        return {
            name: tuple(np.quantile([each[name] for each in merits], [0.025, 0.975]))
            for name in merits[0]
        }
