"""`fast`: weighted n-grams and one linear model per label.

N-grams are scaled by how rare they are and how strongly they point to a label. The weights are a
linear SVM's, plus as much of naive Bayes' as held-out rows favour: it helps most on short texts.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import safetensors.numpy

from sortal.data.examples import Examples, Task
from sortal.data.split import Fold
from sortal.data.texts import Texts
from sortal.kernels import linear, ngrams
from sortal.kernels.lanes import WIDTH
from sortal.kernels.ngrams import Counts
from sortal.models.base import Fitted, Lesson, Model, Parts
from sortal.models.features import Corpus, Features
from sortal.models.svm import COST, Block, Problem, Weights
from sortal.threads import in_order

BAYES_SHARES = (0.0, 0.03, 0.09)
MOST_CELLS = 1_000_000  # Of n-grams by labels, in hand at once for an explanation.


@dataclass(frozen=True)
class Fast(Model):
    name = "fast"
    options = frozenset({"epochs"})

    features: Features
    scales: np.ndarray
    weights: Weights
    bias: np.ndarray

    @classmethod
    def fit(cls, lesson: Lesson, pieces: range | None = None, cost: float = COST) -> Fitted:
        examples, plan, threads = lesson.examples, lesson.plan, lesson.settings.thread_count
        lesson.watcher.progress("Reading n-grams", 0)
        corpus = Corpus.read(examples, pieces or _pieces(examples), 22, threads)
        labels = np.arange(len(examples.labels))
        blocks = np.array_split(labels, -(-len(labels) // WIDTH))
        folds = [*plan.folds, Fold(plan.train, plan.train[:0])]
        problems = (Problem(corpus, lesson, fold, cost) for fold in folds)
        jobs = ((problem, block) for problem in problems for block in blocks)
        # The final model is solved alongside the folds, and mixed once they have been scored.
        solved = in_order(lambda job: job[0].solve(job[1]), jobs, threads)

        def next_block(done: int) -> Block:
            lesson.watcher.progress("Training", (done + 1) / (len(folds) * len(blocks) + 1))
            return next(solved)

        held = np.zeros((2, len(plan.held), len(labels)), np.float32)
        done = first = 0
        for fold in plan.folds:
            for block in blocks:
                held[:, first : first + len(fold.held), block] = next_block(done).held_scores
                done += 1
            first += len(fold.held)
        share = _best_share(examples, plan.held, *held)

        most = np.clip(80 * len(plan.train), 2_000_000, 20_000_000) // len(labels)
        kept, bias = [], []
        for index in range(len(blocks)):
            final = next_block(done + index)
            kept.append(final.strongest(share, most))
            bias.append(final.bias)
        known = final.problem.frequency > 0
        features = corpus.features if known[1:].all() else corpus.features.only(known)
        known[0] = True
        weights = Weights.join(kept, known, len(labels))
        model = cls(features, final.problem.scales[known], weights, np.concatenate(bias))
        return Fitted(model, held[0] + share * held[1], plan.held, plan.train)

    def score(self, inputs: Texts, threads: int) -> np.ndarray:
        return inputs.map_chunks(self._score_chunk, threads)

    def _score_chunk(self, texts: Texts) -> np.ndarray:
        counts = self.features.read(texts)
        scores = self.weights.multiply(counts, self._values(counts)) + self.bias
        scores[ngrams.unrecognised(counts, self.features.sorts, np.arange(len(texts)))] = np.nan
        return scores

    def _values(self, counts: Counts) -> np.ndarray:
        values = np.empty(len(counts.keys), np.float32)
        linear.weigh(counts.starts, counts.keys, counts.times, self.scales, values)
        return values

    def attribute(self, text: Texts, mixes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def parts(counts: Counts) -> np.ndarray:
            values, found = self._values(counts), [np.empty((0, mixes.shape[1]))]
            step = MOST_CELLS // len(self.bias)
            for start in range(0, len(values), step):  # Each n-gram as a row of its own.
                singly = replace(
                    counts, starts=np.arange(start, min(start + step, len(values)) + 1)
                )
                found.append(self.weights.multiply(singly, values) @ mixes)
            return np.concatenate(found)

        return self.features.share_out(text, parts)

    def to_parts(self) -> Parts:
        arrays = {
            "keys": self.features.vocabulary.keys(),
            "scales": self.scales.astype(np.float16),
            "sizes": self.weights.sizes,
            "labels": self.weights.labels,
            "weights": self.weights.values,
            "bias": self.bias,
        }
        files = {"weights.safetensors": safetensors.numpy.save(arrays)}
        return Parts(self.features.config(), files)

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        arrays = safetensors.numpy.load(parts.files["weights.safetensors"])
        weights = Weights(arrays["sizes"], arrays["labels"], arrays["weights"], len(arrays["bias"]))
        features = Features.restore(parts.config, arrays["keys"])
        return cls(features, arrays["scales"].astype(np.float32), weights, arrays["bias"])


def _pieces(examples: Examples) -> range:
    """Parts of words make up for scarce text, and only cost time where text is plentiful."""
    size = examples.inputs.sizes.sum()
    if size < 2_000_000:
        return range(3, 6)
    return range(4, 5) if size < min(32_000_000, 1_000 * len(examples)) else range(0)


def _best_share(examples: Examples, held: np.ndarray, svm: np.ndarray, bayes: np.ndarray) -> float:
    """The share of naive Bayes with the best held-out accuracy, smoothed to cut the noise."""
    scored = np.flatnonzero(~np.isnan(svm[:, 0]))
    if examples.task is not Task.ONE or len(scored) < 100:
        return BAYES_SHARES[examples.task is Task.ONE]
    right = np.arange(len(scored)), examples.targets.ids[held[scored]]

    def accuracy(share: float) -> float:
        scores = svm[scored] + np.float32(share) * bayes[scored]
        margins = scores[right]
        scores[right] = -np.inf
        margins -= scores.max(axis=1)
        return float(np.tanh(margins / (0.2 * np.abs(margins).mean() + 1e-9)).mean())

    return max(BAYES_SHARES, key=accuracy)
