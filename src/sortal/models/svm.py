"""Learning and holding the weights of `fast`."""

import threading
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sortal.data.examples import Targets, Task
from sortal.data.split import Fold
from sortal.kernels import linear, ngrams
from sortal.kernels.lanes import WIDTH, padded
from sortal.kernels.ngrams import Counts
from sortal.models.base import Lesson
from sortal.models.features import Corpus

# Chosen by cross-validation on the training rows of the benchmark sets, all at once.
EPOCHS, EPOCHS_WITH_PLENTY, PLENTY = 5, 3, 1_500_000  # Plenty is counted in n-grams.
COST = 1.0
BIAS_FEATURE = 0.5
ODDS_POWER, RARITY_POWER, ODDS_SMOOTHING = 0.75, 0.25, 1.2
UNKNOWN_LOG_ODDS = 0.4  # As a share of the typical log-odds of the rarest known n-grams.
PIECE_SCALE = 0.7
BALANCE_POWER = 0.7  # 1 would give every label the same total weight.
BAYES_SMOOTHING = 0.02

MOST_DENSE = 32_000_000  # Weights up to this many are unpacked for speed.

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # Features, labels and weights.


class Problem:
    """One set of training rows, weighed. Threads solve its blocks of labels independently."""

    def __init__(self, corpus: Corpus, lesson: Lesson, fold: Fold, cost: float) -> None:
        self.corpus, self.lesson, self.fold, self.cost = corpus, lesson, fold, cost
        self._lock, self._ready = threading.Lock(), False

    def _prepare(self) -> None:
        examples, train, counts = self.lesson.examples, self.fold.train, self.corpus.counts
        targets = examples.targets.take(train)
        self.label_sizes = np.bincount(targets.ids, minlength=len(examples.labels))
        self.label_starts = np.r_[0, np.cumsum(self.label_sizes)]
        self.label_rows = train[targets.rows[np.argsort(targets.ids, kind="stable")]]
        self.row_weights = (examples.weights / examples.weights[train].mean()).astype(np.float32)
        self.frequency = self.corpus.frequency(train)
        self.scales = self._scales(targets)
        self.values = np.empty(len(counts.keys), np.float32)
        linear.weigh(counts.starts, counts.keys, counts.times, self.scales, self.values)
        self.sparse = counts.starts, counts.keys, self.values
        self.unknown = np.flatnonzero(self.frequency == 0)
        sorts = np.where(self.frequency > 0, self.corpus.features.sorts, ngrams.UNSEEN)
        self.unrecognised = ngrams.unrecognised(counts, sorts, self.fold.held)

    def _scales(self, targets: Targets) -> np.ndarray:
        counts, train, frequency = self.corpus.counts, self.fold.train, self.frequency
        lengths = np.diff(counts.starts)[train]
        shares = np.bincount(targets.ids, lengths[targets.rows], len(self.label_sizes))
        shares = np.clip(shares / max(lengths.sum(), 1), 1e-9, 0.9999)
        odds = np.full(len(frequency), 1.001, np.float32)
        by_label = self.label_starts, self.label_rows
        linear.best_odds(
            counts.starts, counts.keys, *by_label, shares, frequency, ODDS_SMOOTHING, odds
        )
        strength = np.log(odds)
        rarest = strength[frequency == self.corpus.least]
        strength[frequency == 0] = UNKNOWN_LOG_ODDS * (rarest.mean() if len(rarest) else 1)
        rarity = np.log((len(train) + 1) / (frequency.clip(1) + 1).astype(np.float32)) + 1
        scales = strength**ODDS_POWER * rarity**RARITY_POWER
        scales[(self.corpus.features.sorts == ngrams.PIECE) & (frequency > 0)] *= PIECE_SCALE
        return scales.astype(np.float16).astype(np.float32)  # As they will be stored.

    def solve(self, labels: np.ndarray) -> "Block":
        with self._lock:
            if not self._ready:
                self._prepare()
                self._ready = True
        members = [self.label_rows[slice(*self.label_starts[n : n + 2])] for n in labels]
        svm, bias = self._svm(members)
        bayes = self._bayes(members)
        held = np.stack([self._held_scores(part, len(labels)) for part in (svm, bayes)])
        held[0] += bias
        held[:, self.unrecognised] = np.nan
        return Block(self, labels, svm, bayes, bias, held)

    def _svm(self, members: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        settings, width = self.lesson.settings, len(members)
        signs = np.zeros((len(self.row_weights), WIDTH), np.float32)
        signs[:, :width] = -1
        slack = np.repeat(0.5 / (self.cost * self.row_weights[:, None]), WIDTH, axis=1)
        for lane, rows in enumerate(members):
            signs[rows, lane] = 1
            slack[rows, lane] /= (self.label_sizes.mean() / max(len(rows), 1)) ** BALANCE_POWER
        state = signs.ravel(), slack.ravel(), np.zeros(signs.size, np.float32)
        weights, bias = padded(len(self.scales), width), np.zeros(WIDTH, np.float32)
        random = np.random.default_rng(settings.seed)
        epochs = EPOCHS_WITH_PLENTY if len(self.values) > PLENTY else EPOCHS
        for _ in range(settings.epochs or epochs):
            order = random.permutation(self.fold.train)
            linear.descend(*self.sparse, order, *state, weights, width, bias, BIAS_FEATURE)
            if time.monotonic() > self.lesson.deadline:
                break
        _matrix(weights, width)[self.unknown] = 0
        return weights, bias[:width]

    def _bayes(self, members: list[np.ndarray]) -> np.ndarray:
        """Log-likelihoods, smoothed in step with a label's size so that unseen means zero."""
        weights = padded(len(self.scales), len(members))
        if self.lesson.examples.task is Task.ONE:
            known = self.frequency > 0
            for lane, rows in enumerate(members):
                sums = np.zeros(len(self.scales), np.float32)
                linear.add_rows(*self.sparse, rows, self.row_weights, sums)
                size = max(self.row_weights[rows].sum(), 1e-9) / self.label_sizes.mean()
                seen = np.flatnonzero((sums > 0) & known)
                likelihoods = np.log1p(sums[seen] / np.float32(BAYES_SMOOTHING * size))
                weights[seen * len(members) + lane] = likelihoods
        return weights

    def _held_scores(self, weights: np.ndarray, width: int) -> np.ndarray:
        scores = padded(len(self.fold.held), width)
        linear.multiply(*self.sparse, self.fold.held, weights, width, scores)
        return _matrix(scores, width)


@dataclass(frozen=True)
class Block:
    """Up to eight labels, solved."""

    problem: Problem
    labels: np.ndarray
    svm: np.ndarray
    bayes: np.ndarray
    bias: np.ndarray
    held_scores: np.ndarray  # By the SVM, and by naive Bayes.

    def strongest(self, bayes_share: float, per_label: int) -> Entries:
        """The largest weights, about `per_label` for each label."""
        weights = (self.svm + np.float32(bayes_share) * self.bayes)[:-WIDTH]
        kept, most = np.flatnonzero(weights != 0).astype(np.uint32), per_label * len(self.labels)
        if len(kept) > most:
            sizes = np.abs(weights[kept])
            kept = kept[sizes > np.partition(sizes, -most)[-most]]
        features, lanes = np.divmod(kept, len(self.labels))
        return features, self.labels.astype(np.uint16)[lanes], weights[kept].astype(np.float16)


@dataclass(frozen=True)
class Weights:
    """Sparse rows, one per feature: how many `labels` and `values` follow is in `sizes`."""

    sizes: np.ndarray
    labels: np.ndarray
    values: np.ndarray
    width: int

    @classmethod
    def join(cls, blocks: list[Entries], known: np.ndarray, width: int) -> Self:
        features, labels, values = (np.concatenate(part) for part in zip(*blocks, strict=True))
        order = np.argsort(features, kind="stable")
        sizes = np.bincount(features, minlength=len(known))[known].astype(np.uint16)
        return cls(sizes, labels[order], values[order], width)

    @cached_property
    def _sparse(self) -> Entries:
        starts = np.r_[0, np.cumsum(self.sizes, dtype=np.int64)]
        return starts, self.labels, self.values.astype(np.float32)

    @cached_property
    def _dense(self) -> np.ndarray:
        weights = padded(len(self.sizes), self.width)
        rows = np.arange(0, len(self.sizes) * self.width, self.width)
        weights[np.repeat(rows, self.sizes) + self.labels] = self.values
        return weights

    def multiply(self, counts: Counts, values: np.ndarray) -> np.ndarray:
        rows = np.arange(len(counts.starts) - 1)
        flat = padded(len(rows), self.width)
        scores = _matrix(flat, self.width)
        if len(self.sizes) * self.width <= MOST_DENSE:
            linear.multiply(counts.starts, counts.keys, values, rows, self._dense, self.width, flat)
        else:
            linear.multiply_sparse(counts.starts, counts.keys, values, *self._sparse, scores)
        return scores


def _matrix(flat: np.ndarray, width: int) -> np.ndarray:
    return flat[:-WIDTH].reshape(-1, width)
