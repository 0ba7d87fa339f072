"""The Python interface: a scikit-learn estimator over the same code as the command line."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from sortal.data.examples import Examples, Task
from sortal.data.labels import LabelSet, examples_of
from sortal.data.values import cells_of, items_of, texts_of
from sortal.decide.deciders import Predictions
from sortal.errors import SortalError
from sortal.settings import Settings
from sortal.threads import cores
from sortal.trained import storage, training
from sortal.trained.predictor import Predictor


class Classifier(ClassifierMixin, BaseEstimator):
    """Learns one label, or several, per text. The options are those of `sortal train`.

    >>> model = Classifier().fit(texts, labels)
    >>> model.predict(["Where is my card?"])
    """

    predictor_: Predictor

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
        checkpoint: str | PathLike[str] | None = None,
    ) -> Self:
        """Learn from texts `X` and labels `y`: one per text, a list each, or a matrix of 0 and 1.

        Rows that share a value in `groups` stay on one side of the validation split. `valid` is
        a pair of texts and labels to validate on instead, which are never trained on. With a
        `checkpoint` file, a slow model keeps its progress there, and goes on from what it holds.
        """
        settings = Settings(**self.get_params())
        examples, indicator = _examples(X, y, sample_weight, groups)
        held = None if valid is None else _examples(*valid, like=examples)[0]
        path = None if checkpoint is None else Path(checkpoint)
        resume = path is not None and path.exists()
        predictor = training.train(examples, settings, held, checkpoint=path, resume=resume)
        self.predictor_ = replace(predictor, indicator=indicator)
        return self

    @property
    def _fitted(self) -> Predictor:
        if "predictor_" not in vars(self):
            check_is_fitted(self)
        return self.predictor_

    @property
    def classes_(self) -> np.ndarray:
        labels = self._fitted.labels
        return np.array(labels, object if isinstance(labels[0], str) else None)

    @property
    def validation_(self) -> dict[str, Any] | None:
        """Scores on held-out rows, as `eval --json` gives them."""
        return self._fitted.validation

    @property
    def history_(self) -> list[dict[str, Any]]:
        """Loss, accuracy and seconds as training went, for models that train in epochs."""
        return [asdict(step) for step in self._fitted.history]

    def _predictions(self, X: Any) -> Iterator[Predictions]:
        predictor = self._fitted
        for texts in texts_of(X).slices(predictor.batch_rows):
            yield predictor.predict(texts, self.threads or cores())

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
            part.targets.equals(
                predictor.predict_clean(part.inputs, self.threads or cores()).chosen
            )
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

    def save(self, path: str | PathLike[str]) -> None:
        storage.save(self._fitted, Path(path))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "predictor_" in state:  # As saved, so that no cache or session is pickled.
            state["predictor_"] = storage.pack(self.predictor_)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = dict(state)
        if "predictor_" in state:
            self.predictor_ = storage.unpack(state["predictor_"])


def load(path: str | PathLike[str]) -> Classifier:
    """Open a model that `save` or `sortal train` wrote."""
    predictor = storage.load(Path(path))
    model = Classifier(**vars(predictor.settings))
    model.predictor_ = predictor
    return model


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
    if weights is not None:
        weights = np.array(items_of(weights, "weights"), float)
    if groups is not None:
        groups = np.array(list(map(str, items_of(groups, "groups"))))
    for name, values in {"labels": cells, "weights": weights, "groups": groups}.items():
        if values is not None and len(values) != len(inputs):
            raise SortalError(f"There are {len(inputs):,} texts but {len(values):,} {name}.")
    known = LabelSet(like.labels) if like else LabelSet(range(width)) if width else None
    return examples_of(inputs, cells, task, known=known, weights=weights, groups=groups), width > 0
