"""What Classifier and Ranker share."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from sortal.data.examples import Examples
from sortal.data.values import items_of
from sortal.errors import SortalError
from sortal.settings import Settings
from sortal.threads import cores
from sortal.trained import storage, training
from sortal.trained.predictor import Predictor

Location = str | PathLike[str]


class Estimator(BaseEstimator):
    predictor_: Predictor
    threads: int | None

    def _train(
        self, examples: Examples, valid: Examples | None, checkpoint: Location | None
    ) -> Predictor:
        path = None if checkpoint is None else Path(checkpoint)
        resume = path is not None and path.exists()
        settings = Settings(**self.get_params())
        return training.train(examples, settings, valid, checkpoint=path, resume=resume)

    @property
    def _fitted(self) -> Predictor:
        if "predictor_" not in vars(self):
            check_is_fitted(self)
        return self.predictor_

    @property
    def _threads(self) -> int:
        return self.threads or cores()

    @property
    def validation_(self) -> dict[str, Any] | None:
        """Scores on held-out rows, as `eval --json` gives them."""
        return self._fitted.validation

    @property
    def history_(self) -> list[dict[str, Any]]:
        """Loss, accuracy and seconds as training went, for models that train in epochs."""
        return [asdict(step) for step in self._fitted.history]

    def save(self, path: Location) -> None:
        storage.save(self._fitted, Path(path))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "predictor_" in state:  # As saved, so that no cache or session is pickled.
            state["predictor_"] = storage.pack(self.predictor_)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = dict(state)
        if "predictor_" in state:
            self.predictor_ = storage.unpack(state["predictor_"])


def per_row(values: Any, what: str, rows: int, of: str = "texts") -> list[Any]:
    """One value for each of `rows`; all None if `values` is."""
    items = [None] * rows if values is None else items_of(values, what)
    if len(items) != rows:
        raise SortalError(f"There are {rows:,} {of} but {len(items):,} {what}.")
    return items


def extras_of(weights: Any, groups: Any, rows: int) -> dict[str, Any]:
    """Row weights and groups, as `examples_of` takes them."""
    extras: dict[str, Any] = {}
    if weights is not None:
        extras["weights"] = np.array(per_row(weights, "weights", rows), float)
    if groups is not None:
        extras["groups"] = np.array(list(map(str, per_row(groups, "groups", rows))))
    return extras
