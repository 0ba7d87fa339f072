"""`train`: from files to a saved model."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from sortal.data.dataset import read_examples
from sortal.data.examples import Examples, Task
from sortal.data.options import ReadOptions
from sortal.data.sources import open_tables
from sortal.errors import SortalError
from sortal.models import model_class
from sortal.models.base import Watcher
from sortal.settings import Settings
from sortal.trained import storage, training
from sortal.trained.cascade import Cascade
from sortal.trained.predictor import Predictor


def train(
    paths: Sequence[Path],
    valid_paths: Sequence[Path],
    output: Path,
    options: ReadOptions,
    settings: Settings,
    watcher: Watcher,
    on_read: Callable[[Examples], None],
    *,
    began: float,
    resume: bool,
    runner: Callable[..., None] | None = None,
) -> Predictor:
    storage.check_destination(output)
    if valid_paths and options.newest:
        raise SortalError("--valid and --newest each choose the validation rows. Give only one.")
    questions = Task.QUESTION in model_class(settings.model).tasks if settings.model else None
    with open_tables(paths, options, labelled=True) as tables:
        dataset = read_examples(tables, options, questions=questions)
    dataset.examples.check_learnable()
    on_read(dataset.examples)
    valid = None
    if valid_paths:
        options = replace(options, weight=None, group=None)
        expected = dataset.layout.names
        with open_tables(valid_paths, options, labelled=True, expected=expected) as tables:
            valid = read_examples(tables, options, dataset).examples
    checkpoint = None
    kind = training.chosen_model(settings, dataset.examples.task)
    if kind is Cascade or not kind.cheap:
        checkpoint = output.resolve().with_name(output.resolve().name + ".checkpoint")
    elif runner:
        raise SortalError(
            f"The {kind.name} model trains on one machine, so --ray does not apply.",
            "leave out --ray, or add --model transformer",
        )
    predictor = training.train(
        dataset.examples,
        settings,
        valid,
        watcher,
        began=began,
        checkpoint=checkpoint,
        resume=resume,
        runner=runner,
    )
    predictor = replace(predictor, columns=asdict(dataset.layout))
    storage.save(predictor, output)
    # A climb that fine-tuned nothing never made that file its own.
    if checkpoint and (not isinstance(predictor.model, Cascade) or predictor.model.fine_tuned):
        checkpoint.unlink(missing_ok=True)
    return predictor
