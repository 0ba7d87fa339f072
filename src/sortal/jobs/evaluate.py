"""`eval`: how a model does on labelled files of any size."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from sortal.atomic import whole_file
from sortal.data.dataset import stream_examples
from sortal.data.examples import Examples
from sortal.data.labels import LabelSet
from sortal.data.options import ReadOptions
from sortal.data.write import check_apart
from sortal.decide.deciders import Predictions
from sortal.errors import SortalError
from sortal.jobs.reading import remembered, tables_for
from sortal.results.evaluation import Evaluation
from sortal.trained.predictor import Predictor


def evaluate(
    predictor: Predictor,
    paths: Sequence[Path],
    options: ReadOptions,
    threads: int,
    gather: Callable[[Examples, Predictions, np.ndarray], None] = lambda *_: None,
) -> Evaluation:
    """`gather` hears of each batch, and which of its rows were unseen in training."""
    labels = LabelSet(predictor.labels)
    every, unseen = predictor.tally(labels.labels), predictor.tally(labels.labels)
    total = 0
    with tables_for(predictor, paths, options, labelled=True) as tables:
        for batch, rows in stream_examples(
            tables, options, remembered(predictor), predictor.task, labels
        ):
            total += rows
            for examples in batch.slices(predictor.batch_rows):
                predictions = predictor.predict_clean(examples.inputs, threads)
                every.add(predictions, examples.targets)
                new = ~predictor.has_seen(examples.inputs, threads)
                unseen.add(predictions, examples.targets, np.flatnonzero(new))
                gather(examples, predictions, new)
    if not every.rows:
        raise SortalError("No row has both a text and a label, so there is nothing to score.")
    return Evaluation(
        every.scores(),
        every.rows - unseen.rows,
        unseen.scores() if 0 < unseen.rows < every.rows else None,
        labels.labels[len(predictor.labels) :],
        total - every.rows,
    )


def report(
    predictor: Predictor,
    paths: Sequence[Path],
    options: ReadOptions,
    threads: int,
    output: Path,
    *,
    texts: bool,
) -> Evaluation:
    """Evaluate, and write the page."""
    from sortal.report.gather import Gathered
    from sortal.report.page import render

    if output.suffix.lower() not in (".html", ".htm"):
        raise SortalError(f"A report is a web page, so the name {output} must end in .html.")
    check_apart(output, paths)
    gathered = Gathered(predictor)
    evaluation = evaluate(predictor, paths, options, threads, gathered.add)
    with whole_file(output) as file:
        file.write(render(evaluation, gathered, texts, threads).encode())
    return evaluation
