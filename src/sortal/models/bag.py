"""`bag`: a vector per word and pair of words, averaged per text, then a linear layer."""

import json
import time
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import safetensors.numpy

from sortal.data.examples import Task
from sortal.data.split import Fold
from sortal.data.texts import Texts
from sortal.kernels import ngrams, pooled
from sortal.kernels.lanes import WIDTH
from sortal.kernels.linear import DAMPED
from sortal.kernels.ngrams import Counts
from sortal.kernels.spelling import spellings
from sortal.models.base import Fitted, Lesson, Model, Parts, Step, diverged
from sortal.models.features import Corpus, Features
from sortal.models.words import WordVectors
from sortal.threads import in_order

DIM = 32
DIVERGED_LOSS = 100
INITIAL_SCALE = 0.3
DROPOUT = 0.4
MOST_READ = 1_000  # N-grams of a typical text in one step. Their mean is as good as that of all.
RARITY_POWER = 0.5
LEARNING_RATE = 0.3
BALANCE_POWER, MOST_BALANCE = 0.5, 10
KEY_BITS = 27  # Enough that few words share a key, and so a vector.


@dataclass(frozen=True)
class _Network:
    worth: np.ndarray
    vectors: np.ndarray  # Rows are padded with zeros to whole registers.
    layer: np.ndarray
    bias: np.ndarray

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.worth, self.vectors.ravel(), self.layer.ravel(), self.bias

    def score(self, counts: Counts, rows: np.ndarray, sorts: np.ndarray) -> np.ndarray:
        scores = np.empty((len(rows), len(self.bias)), np.float32)
        pooled.score(counts.starts, counts.keys, counts.times, rows, *self.arrays, scores)
        scores[ngrams.unrecognised(counts, sorts, rows)] = np.nan
        return scores


@dataclass(frozen=True)
class Bag(Model):
    name = "bag"
    options = frozenset({"epochs", "learning_rate", "dim"})

    features: Features
    worth: np.ndarray  # Rarer n-grams count for more in the average.
    vectors: np.ndarray  # In half precision. Row 0, for unknown n-grams, is zero.
    layer: np.ndarray
    bias: np.ndarray
    words: dict[str, int]  # Rows of `vectors`, commonest word first.

    @classmethod
    def fit(cls, lesson: Lesson) -> Fitted:
        plan, threads = lesson.plan, lesson.settings.thread_count
        lesson.watcher.progress("Reading n-grams", 0)
        corpus = Corpus.read(lesson.examples, range(0), KEY_BITS, threads)
        folds = [*plan.folds, Fold(plan.train, plan.train[:0])]
        history: list[Step] = []

        def learn(index: int) -> tuple[np.ndarray, _Network | None]:
            rounds_left = -(-len(folds) // threads) - index // threads
            network = _learn(corpus, lesson, folds[index], rounds_left, None if index else history)
            sorts = np.where(network.worth, corpus.features.sorts, ngrams.UNSEEN)
            scores = network.score(corpus.counts, folds[index].held, sorts)
            return scores, network if index == len(plan.folds) else None

        scores, networks = zip(*in_order(learn, range(len(folds)), threads), strict=True)
        final, dim = networks[-1], lesson.settings.dim or DIM
        kept = np.r_[True, final.worth[1:] > 0]
        features = corpus.features if kept.all() else corpus.features.only(kept)
        vectors = final.vectors[:, :dim].astype(np.float16)[kept]
        words = _words(features, corpus.frequency(plan.train)[kept], lesson)
        model = cls(
            features, final.worth[kept], vectors, final.layer[:, :dim].copy(), final.bias, words
        )
        return Fitted(model, np.concatenate(scores), plan.held, plan.train, history)

    @cached_property
    def _network(self) -> _Network:
        return _Network(self.worth, _widened(self.vectors), _widened(self.layer), self.bias)

    def score(self, inputs: Texts, threads: int) -> np.ndarray:
        def score_chunk(texts: Texts) -> np.ndarray:
            counts = self.features.read(texts)
            return self._network.score(counts, np.arange(len(texts)), self.features.sorts)

        return inputs.map_chunks(score_chunk, threads)

    def attribute(self, text: Texts, mixes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def parts(counts: Counts) -> np.ndarray:
            amounts = DAMPED[counts.times] * self.worth[counts.keys]
            amounts /= max(amounts.sum(), 1e-9)
            return self.vectors[counts.keys] * amounts[:, None] @ (self.layer.T @ mixes)

        return self.features.share_out(text, parts)

    @cached_property
    def word_vectors(self) -> WordVectors:
        rows = np.fromiter(self.words.values(), np.int64)
        return WordVectors(list(self.words), self.vectors[rows].astype(np.float32))

    def to_parts(self) -> Parts:
        keys = self.features.vocabulary.keys()
        arrays = {
            "keys": keys,
            "worth": self.worth,
            "vectors": self.vectors,
            "layer": self.layer,
            "bias": self.bias,
        }
        files = {
            "weights.safetensors": safetensors.numpy.save(arrays),
            "words.json": json.dumps(self.words, ensure_ascii=False).encode(),
        }
        return Parts(self.features.config(), files)

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        arrays = safetensors.numpy.load(parts.files["weights.safetensors"])
        features = Features.restore(parts.config, arrays["keys"])
        words = json.loads(parts.files["words.json"])
        return cls(
            features, arrays["worth"], arrays["vectors"], arrays["layer"], arrays["bias"], words
        )


def _widened(matrix: np.ndarray) -> np.ndarray:
    wide = np.zeros((len(matrix), -(-matrix.shape[1] // WIDTH) * WIDTH), np.float32)
    wide[:, : matrix.shape[1]] = matrix
    return wide


def _learn(
    corpus: Corpus, lesson: Lesson, fold: Fold, rounds_left: int, history: list[Step] | None
) -> _Network:
    """Train on one fold, in its share of the time left. Report epochs if given a `history`."""
    examples, settings, counts = lesson.examples, lesson.settings, corpus.counts
    dim, labels = settings.dim or DIM, len(examples.labels)
    # Averaging shrinks each word's gradient, so small data needs many passes to get anywhere.
    steps = 120_000 * max(labels, 4) ** 0.5
    epochs = settings.epochs or int(np.clip(round(steps / len(lesson.plan.train)), 5, 100))
    random = np.random.default_rng(settings.seed)
    frequency = corpus.frequency(fold.train)
    rarity = np.log1p(len(fold.train) / frequency.clip(1)) ** RARITY_POWER
    worth = np.where(frequency, rarity, 0).astype(np.float32)
    # Vectors start at zero, so that a word's place reflects only what was learned about it.
    layer = _widened(random.normal(size=(labels, dim)) * INITIAL_SCALE / np.sqrt(dim))
    vectors = np.zeros((len(worth), layer.shape[1]), np.float32)
    network = _Network(worth, vectors, layer, np.zeros(labels, np.float32))
    weights = examples.balanced_weights(fold.train, BALANCE_POWER, MOST_BALANCE)
    dropout = max(DROPOUT, 1 - MOST_READ / max(np.diff(counts.starts).mean(), 1))
    rate = settings.learning_rate or LEARNING_RATE
    targets = examples.targets.starts, examples.targets.ids, examples.task is Task.SEVERAL

    def run(rows: np.ndarray, rates: np.ndarray, dropout: float) -> tuple[float, float]:
        sparse = counts.starts, counts.keys, counts.times
        noise = random.integers(2**63, dtype=np.uint64)
        return pooled.descend(*sparse, rows, *network.arrays, *targets, rates, dropout, noise)

    epoch, done = 0, 0.0
    deadline = time.monotonic() + (lesson.deadline - time.monotonic()) / rounds_left
    run(fold.train[:0], np.empty(0), 0.0)  # Compiling is no part of an epoch's time.
    while epoch < epochs:
        began = time.monotonic()
        # A heavy row comes up more often. Taking a longer step instead could diverge.
        visits = (weights[fold.train] + random.random(len(fold.train))).astype(int)
        order = random.permutation(np.repeat(fold.train, visits))
        reach = done + (1 - done) / (epochs - epoch)
        loss, accuracy = run(
            order, rate * (1 - np.linspace(done, reach, len(order), False)), dropout
        )
        if not loss < DIVERGED_LOSS:
            raise diverged()
        epoch, done, seconds = epoch + 1, reach, time.monotonic() - began
        epochs = int(min(epochs, epoch + (deadline - time.monotonic()) / max(seconds, 1e-6)))
        if history is not None:
            valid = (
                run(fold.held, np.zeros(len(fold.held)), 0.0) if len(fold.held) else (None, None)
            )
            history.append(Step(epoch, seconds, loss, accuracy, *valid))
            lesson.watcher.step(history[-1])
            lesson.watcher.progress("Training", done / rounds_left)
    return network


def _words(features: Features, frequency: np.ndarray, lesson: Lesson) -> dict[str, int]:
    texts, vocabulary = lesson.examples.inputs, features.vocabulary
    keys = vocabulary.keys()[features.sorts[1:] == ngrams.WORD]  # Words sort first.
    found = spellings(texts.data, texts.offsets, lesson.plan.train, keys, vocabulary.bits)
    words: dict[str, int] = {}
    for position in sorted(found, key=lambda position: -frequency[position + 1]):
        word = "".join(unicodedata.normalize("NFKC", found[position]).lower().split())
        words.setdefault(word, position + 1)
    words.pop("", None)
    return words
