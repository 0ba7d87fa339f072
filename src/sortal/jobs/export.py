"""`export`: a model in the form that another tool reads."""

import logging
import tempfile
from pathlib import Path

from sortal.atomic import whole_file
from sortal.errors import SortalError
from sortal.trained.predictor import Predictor

log = logging.getLogger(__name__)

FORMS = ("onnx", "transformers", "word2vec")


def export(predictor: Predictor, form: str, path: Path) -> None:
    if form not in FORMS:
        raise SortalError(f'There is no export format "{form}".', f"--to {' or '.join(FORMS)}")
    if form == "word2vec":
        predictor.model.word_vectors.write_word2vec(path)
        return
    files = predictor.model.exported(form)
    if form == "onnx" and path.suffix == ".onnx":
        with whole_file(path) as file:
            file.write(files["model.onnx"])
        return
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise SortalError(f"{path} exists, and an export never overwrites.", "a new folder for -o")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".sortal-") as scratch:
        (draft := Path(scratch, "export")).mkdir()
        for name, content in files.items():
            (draft / Path(name).name).write_bytes(content)
        draft.replace(path)
    if predictor.settings.class_weight or predictor.abstention:
        log.warning("The export gives raw scores, without sortal's class weights or abstention.")
