"""Likely wrong labels: rows that a model which never saw them confidently disagrees with."""

import logging
from collections.abc import Iterator

import numpy as np

from sortal import extras
from sortal.audit.finding import Finding, Problem
from sortal.data import split
from sortal.data.examples import Examples, Task
from sortal.decide.deciders import DECIDERS, MOST_CELLS, Decision
from sortal.encoders.choice import ranker_for
from sortal.errors import SortalError
from sortal.models.base import Lesson, Watcher
from sortal.models.cross_encoder import CrossEncoder
from sortal.settings import Settings
from sortal.trained.training import chosen_model

log = logging.getLogger(__name__)

LEAST_ODDS = 3.0  # Of the suggestion against the given label.


def out_of_fold(
    examples: Examples, settings: Settings, watcher: Watcher
) -> Iterator[tuple[np.ndarray, Decision]]:
    """Runs of rows, and what a model that never saw them makes of them."""
    if examples.task is Task.QUESTION:
        try:
            extras.require("transformer", "Checking answers")
            name = settings.encoder or ranker_for(examples.inputs.texts)[0]
            ranker = CrossEncoder.untrained(name, None)
        except SortalError as error:
            log.warning("Answers were not checked. %s", str(error).replace("\n", " "))
            return
        watcher.progress("Ranking", 0)
        rows, scores = (
            np.arange(len(examples)),
            ranker.score(examples.inputs, settings.thread_count),
        )
    else:
        kind = chosen_model(settings, examples.task)
        if not kind.cheap:
            raise SortalError("An audit trains five times, so it needs --model fast, bag or embed.")
        prints = examples.inputs.fingerprints(settings.thread_count)
        plan = split.plan_every(examples, prints, settings.seed)
        if not plan.folds:
            return
        fitted = kind.fit(Lesson(examples, plan, settings, watcher))
        rows, scores = fitted.held, fitted.held_scores
    given, even = examples.targets.take(rows), np.ones(len(examples.labels))
    decider = DECIDERS[examples.task].fit(scores, given, examples.targets, even)
    for run in np.array_split(np.arange(len(rows)), scores.size // MOST_CELLS + 1):
        yield rows[run], decider.decide(scores[run])


def wrong_labels(examples: Examples, rows: np.ndarray, judged: Decision) -> Iterator[Finding]:
    chances = np.nan_to_num(judged.probabilities)
    given = examples.targets.take(rows).dense(chances.shape[1])
    if examples.task is Task.SEVERAL:
        doubts = np.abs(chances - given) * (judged.chosen.dense(given.shape[1]) != given)
        against = doubts.max(axis=1)
        own = 1 - against
    else:
        against = (chances * ~given).max(axis=1)
        own = np.where(given.any(axis=1), (chances * given).max(axis=1), 1 - against)
    # The given label's own probability ranks mistakes better than the suggestion's lead does.
    suggestions = judged.chosen.lists()
    for at in np.flatnonzero((against > LEAST_ODDS * own) & (against > 0.3)).tolist():
        detail = f"A model that never saw this row gives its label {own[at]:.1%}."
        yield Finding(int(rows[at]), Problem.WRONG, 1 - float(own[at]), detail, suggestions[at])
