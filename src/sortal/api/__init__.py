"""The Python interface: scikit-learn estimators over the same code as the command line."""

from os import PathLike
from pathlib import Path

from sortal.api.classifier import Classifier
from sortal.api.ranker import Ranker
from sortal.data.examples import Task
from sortal.trained import storage

__all__ = ["Classifier", "Ranker", "load"]


def load(path: str | PathLike[str]) -> Classifier | Ranker:
    """Open a model that `save` or `sortal train` wrote."""
    predictor = storage.load(Path(path))
    given = {name: value for name, value in vars(predictor.settings).items() if value is not None}
    model = (Ranker if predictor.task is Task.QUESTION else Classifier)(**given)
    model.predictor_ = predictor
    return model
