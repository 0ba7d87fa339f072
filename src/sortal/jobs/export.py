"""`export`: a model in the form that another tool reads."""

from pathlib import Path

from sortal.errors import SortalError
from sortal.trained.predictor import Predictor


def export(predictor: Predictor, form: str, path: Path) -> None:
    if form != "word2vec":
        raise SortalError(f'There is no export format "{form}".', "--to word2vec")
    predictor.model.word_vectors.write_word2vec(path)
