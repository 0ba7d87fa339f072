"""The one path from examples to a predictor, for every model and task."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from sortal.data import split
from sortal.data.examples import Examples, Task
from sortal.data.labels import LabelSet
from sortal.decide import abstain
from sortal.decide.deciders import DECIDERS
from sortal.encoders.fetch import public_name
from sortal.errors import SortalError, count, listing
from sortal.models import model_class
from sortal.models.base import Lesson, Model, Watcher
from sortal.settings import MODEL_OPTIONS, Settings, option
from sortal.trained.cascade import Cascade
from sortal.trained.predictor import Predictor

log = logging.getLogger(__name__)

TRUSTED_ROWS, TRUSTED_PER_LABEL = 100, 5


def chosen_model(settings: Settings, task: Task) -> type[Model]:
    usual = "transformer" if settings.encoder else "fast"
    if task is Task.QUESTION:
        usual = "qa-lstm" if settings.vectors else "cross-encoder"
    climbing = settings.time is not None and settings.model is None and usual == "fast"
    kind = Cascade if climbing else model_class(settings.model or usual)
    if task not in kind.tasks:
        data = "questions with candidates" if task is Task.QUESTION else "labelled texts"
        raise SortalError(f"The {kind.name} model does not learn from {data}.", f"--model {usual}")
    for name in MODEL_OPTIONS - kind.options:
        if getattr(settings, name) is not None and climbing:
            raise SortalError(
                f"With --time alone, sortal chooses {option(name)} itself.", "--model"
            )
        if getattr(settings, name) is not None:
            raise SortalError(f"{option(name)} does not apply to the {kind.name} model.")
    return kind


def train(
    examples: Examples,
    settings: Settings,
    valid: Examples | None = None,
    watcher: Watcher | None = None,
    *,
    began: float | None = None,
    checkpoint: Path | None = None,
    resume: bool = False,
    runner: Callable[..., None] | None = None,
) -> Predictor:
    """The time budget counts from `began`, on the clock of `time.monotonic`."""
    deadline = (time.monotonic() if began is None else began) + settings.seconds
    kind = chosen_model(settings, examples.task)
    examples.check_learnable()
    class_weights = _class_weights(examples, settings)
    own, certify = len(examples), settings.max_error is not None
    if valid is not None:
        examples += _known_only(valid, examples)
    prints = examples.inputs.fingerprints(settings.thread_count)
    if valid is None:
        plan = split.plan_own(
            examples, prints, folds=kind.cheap, certify=certify, seed=settings.seed
        )
    else:
        plan = split.plan_given(own, prints, certify=certify)

    lesson = Lesson(examples, plan, settings, watcher or Watcher(), deadline, checkpoint, resume)
    fitted = kind.fit(replace(lesson, runner=runner))
    name = None if kind is Cascade else kind.name
    held, learned = examples.targets.take(fitted.held), examples.targets.take(fitted.learned)
    encoder = settings.encoder and public_name(settings.encoder)
    vectors = settings.vectors and Path(settings.vectors).name
    predictor = Predictor(
        examples.task,
        examples.labels,
        fitted.model,
        DECIDERS[examples.task].fit(fitted.held_scores, held, learned, class_weights),
        replace(settings, model=name, encoder=encoder, vectors=vectors, threads=None),
        np.unique(prints[fitted.learned]),
        history=fitted.history,
    )
    if len(held):
        tally = predictor.tally()
        tally.add(predictor.judge(fitted.held_scores, np.zeros(len(held), bool)), held)
        scores = tally.scores()
        predictor = replace(predictor, validation=asdict(scores))
        merit = "map" if examples.task is Task.QUESTION else "macro_f1"
        if len(held) >= TRUSTED_ROWS and getattr(scores, merit) <= getattr(scores.baseline, merit):
            log.warning("The model does no better than guessing.")
    _warn_if_scarce(examples, len(held))
    if settings.max_error is None:
        return predictor
    certifying = examples.take(plan.certify)
    return replace(predictor, abstention=_abstention(predictor, certifying, settings))


def _known_only(valid: Examples, examples: Examples) -> Examples:
    if unknown := valid.labels[len(examples.labels) :]:
        new = valid.targets.rows[valid.targets.ids >= len(examples.labels)]
        log.warning(
            "Left out %s with labels that the training data lacks: %s.",
            count(len(np.unique(new)), "validation row"),
            listing(unknown),
        )
        valid = valid.take(np.setdiff1d(np.arange(len(valid)), new))
    return valid


def _class_weights(examples: Examples, settings: Settings) -> np.ndarray:
    weights, given = np.ones(len(examples.labels)), settings.class_weight or {}
    if given == "balanced":
        counts = examples.label_counts().clip(1)
        others = len(examples) - counts * (examples.task is Task.SEVERAL)
        return others.clip(1) / counts
    if not isinstance(given, dict):
        raise SortalError('Class weights must be "balanced", or a weight for each label.')
    known = LabelSet(examples.labels)
    for label, weight in given.items():
        if (number := known.number(label)) >= len(weights):
            raise SortalError(
                f'A weight is given for "{label}", but the labels are: {listing(examples.labels)}.'
            )
        if not 0 < weight < np.inf:
            raise SortalError(f'The weight of "{label}" must be a number above 0.')
        weights[number] = weight
    return weights


def _warn_if_scarce(examples: Examples, held: int) -> None:
    if held < TRUSTED_ROWS:
        log.warning(
            "With only %s to validate on, the scores and confidences can't be trusted yet. "
            "Label more examples.",
            count(held, "row"),
        )
    counts = examples.label_counts()[: len(examples.labels)]
    if rare := [examples.labels[n] for n in np.flatnonzero(counts < TRUSTED_PER_LABEL)]:
        log.warning(
            "Scores can't be trusted yet for labels with fewer than %d examples: %s.",
            TRUSTED_PER_LABEL,
            listing(rare, 8),
        )


def _abstention(predictor: Predictor, rows: Examples, settings: Settings) -> abstain.Abstention:
    assert settings.max_error is not None
    predictions = predictor.predict_clean(rows.inputs, settings.thread_count)
    right = predictor.right(predictions, rows.targets)
    abstention = abstain.certify(predictions.confidence, right, settings.max_error)
    if abstention.threshold is None:
        log.warning(
            "The data cannot support --max-error %g, so this model answers nothing. That rate "
            "takes at least %d confident, right answers among the held-out rows, of which there "
            "were %d in all. Allow more error, or label more examples.",
            settings.max_error,
            abstain.rows_needed(settings.max_error),
            len(rows),
        )
    return abstention
