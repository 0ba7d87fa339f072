"""One offline page for an evaluation."""

from dataclasses import asdict
from typing import Any

import numpy as np

from sortal import __version__, pages
from sortal.data.examples import Task
from sortal.models.bag import Bag
from sortal.report import charts, summary
from sortal.report.gather import Gathered
from sortal.report.words import strongest_words
from sortal.results.evaluation import Evaluation, headline
from sortal.results.metrics import Scores

MOST_CLASSES = 1_000


def render(evaluation: Evaluation, gathered: Gathered, texts: bool, threads: int) -> str:
    """Without `texts`, the page holds labels and numbers, and no word of any text."""
    predictor, scores = gathered.predictor, evaluation.scores
    parts = [("Unseen in training", evaluation.unseen, True), ("All", scores, False)]
    chosen = (scores.answered, scores.answered_error or 0) if predictor.abstention else None
    bins = np.sum([tally.bins for tally in gathered.shares[False]], axis=0)
    content: dict[str, Any] = {
        "headlines": [
            (title, headline(asdict(own), predictor.task, gathered.intervals(only_unseen)))
            for title, own, only_unseen in parts
            if own
        ],
        "lengths": charts.lengths(gathered.lengths),
        "reliability": charts.reliability(bins),
        "risk": charts.risk(gathered.confidence, chosen),
        "curves": [
            charts.curve(predictor.history, measure)
            for measure in ("loss", "accuracy")
            if predictor.history
        ],
        "mistakes": list(summary.shown(gathered, gathered.mistakes * texts, threads)),
        "successes": list(summary.shown(gathered, gathered.successes * texts, threads)),
        "classes": None,
        "word_map": None,
    }
    if isinstance(scores, Scores):
        content |= {
            "classes": sorted(scores.per_class, key=lambda each: -each.support)[:MOST_CLASSES],
            "class_counts": charts.class_counts(scores.per_class),
            "matrix": summary.matrix(gathered, texts),
            "words": strongest_words(gathered) if texts else {},
        }
    if texts and isinstance(predictor.model, Bag) and len(predictor.model.words) > 2:
        content["word_map"] = charts.word_map(predictor)
    return pages.render(
        "report",
        **content,
        evaluation=evaluation,
        scores=scores,
        model=predictor.model.name,
        several=predictor.task is Task.SEVERAL,
        abstention=predictor.abstention,
        texts=texts,
        version=__version__,
    )
