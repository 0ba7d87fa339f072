"""Sorting texts by one label, or several."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from sortal.api.estimator import Estimator, Location, extras_of, per_row
from sortal.data.examples import Examples, Task
from sortal.data.labels import LabelSet, examples_of
from sortal.data.values import cells_of, items_of, texts_of
from sortal.decide.deciders import Predictions
from sortal.errors import SortalError
from sortal.results.explain import Explanation
from sortal.trained.predictor import Predictor


class Classifier(ClassifierMixin, Estimator):
    """Learns one label, or several, per text. The options are those of `sortal train`.

    >>> model = Classifier().fit(texts, labels)
    >>> model.predict(["Where is my card?"])
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        encoder: str | None = None,
        time: str | float | None = None,
        max_error: float | None = None,
        class_weight: dict | str | None = None,
        epochs: int | None = None,
        learning_rate: float | None = None,
        dim: int | None = None,
        batch_size: int | None = None,
        max_length: int | None = None,
        dropout: float | None = None,
        freeze: int | None = None,
        loss: str | None = None,
        long: str | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.model = model
        self.encoder = encoder
        self.time = time
        self.max_error = max_error
        self.class_weight = class_weight
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.dim = dim
        self.batch_size = batch_size
        self.max_length = max_length
        self.dropout = dropout
        self.freeze = freeze
        self.loss = loss
        self.long = long
        self.seed = seed
        self.threads = threads

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        valid: tuple[Any, Any] | None = None,
        checkpoint: Location | None = None,
    ) -> Self:
        """Learn from texts `X` and labels `y`: one per text, a list each, or a matrix of 0 and 1.

        Rows that share a value in `groups` stay on one side of the validation split. `valid` is
        a pair of texts and labels to validate on instead, which are never trained on. With a
        `checkpoint` file, a slow model keeps its progress there, and goes on from what it holds.
        """
        examples, indicator = _examples(X, y, sample_weight, groups)
        held = None if valid is None else _examples(*valid, like=examples)[0]
        self.predictor_ = replace(self._train(examples, held, checkpoint), indicator=indicator)
        return self

    @property
    def classes_(self) -> np.ndarray:
        labels = self._fitted.labels
        return np.array(labels, object if isinstance(labels[0], str) else None)

    def _predictions(self, X: Any) -> Iterator[Predictions]:
        predictor = self._fitted
        for texts in texts_of(X).slices(predictor.batch_rows):
            yield predictor.predict(texts, self._threads)

    def _labels(self, predictions: Predictions) -> Any:
        predictor, chosen = self._fitted, predictions.chosen
        if predictor.task is Task.ONE:
            return self.classes_[chosen.ids]
        if predictor.indicator:
            return chosen.dense(len(predictor.labels)).astype(int)
        return [[predictor.labels[number] for number in row] for row in chosen.lists()]

    def predict(self, X: Any) -> Any:
        """The best label, or labels, of each text, in the form that `fit` was given."""
        parts = [self._labels(predictions) for predictions in self._predictions(X)]
        return list(chain(*parts)) if isinstance(parts[0], list) else np.concatenate(parts)

    def decide(self, X: Any) -> list[Any]:
        """As `predict`, but None for a blank text and where the model abstains."""
        return [
            label if answered else None
            for predictions in self._predictions(X)
            for label, answered in zip(
                items_of(self._labels(predictions), "labels"), predictions.answered, strict=True
            )
        ]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities: a row per text, and a column for each of `classes_`."""
        return np.concatenate([predictions.probabilities for predictions in self._predictions(X)])

    def confidence(self, X: Any) -> np.ndarray:
        """The probability that each prediction is right; with several labels, as a whole."""
        return np.concatenate([predictions.confidence for predictions in self._predictions(X)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. With several labels, the share of texts whose whole list is right."""
        predictor = self._fitted
        examples, _ = _examples(X, y, sample_weight, like=predictor)
        right = [
            part.targets.equals(predictor.predict_clean(part.inputs, self._threads).chosen)
            for part in examples.slices(predictor.batch_rows)
        ]
        if not right:
            raise SortalError("No row has both a text and a label, so there is nothing to score.")
        return float(np.average(np.concatenate(right), weights=examples.weights))

    def word_vector(self, word: str) -> np.ndarray:
        """A word's learned vector, in a `bag` model."""
        return self._fitted.model.word_vectors.vector(word)

    def nearest_words(self, word: str, count: int = 10) -> list[tuple[str, float]]:
        """The words whose vectors are closest, with their cosines, in a `bag` model."""
        return self._fitted.model.word_vectors.nearest(word, count)

    def explain(self, text: str) -> Explanation:
        """The words for and against the prediction. A notebook shows them highlighted."""
        return self._fitted.explain(texts_of([text])[0], self._threads)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags


def _examples(
    texts: Any,
    labels: Any,
    weights: Any = None,
    groups: Any = None,
    like: Examples | Predictor | None = None,
) -> tuple[Examples, bool]:
    """The examples, and whether their labels came as a matrix."""
    inputs, (cells, task, width) = texts_of(texts), cells_of(labels)
    if like and like.task is not task:
        raise SortalError(f"These labels are of the kind {task}, and the model's {like.task}.")
    per_row(cells, "labels", len(inputs))
    extras = extras_of(weights, groups, len(inputs))
    known = LabelSet(like.labels) if like else LabelSet(range(width)) if width else None
    return examples_of(inputs, cells, task, known=known, **extras), width > 0
