"""`eval`: how a model does on labelled files of any size."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sortal.data.dataset import stream_examples
from sortal.data.examples import Label
from sortal.data.labels import LabelSet
from sortal.data.options import ReadOptions
from sortal.errors import SortalError
from sortal.jobs.reading import remembered, tables_for
from sortal.results.metrics import Scores
from sortal.results.ranking import RankScores
from sortal.trained.predictor import Predictor


@dataclass(frozen=True)
class Evaluation:
    scores: Scores | RankScores
    seen_in_training: int
    unseen: (
        Scores | RankScores | None
    )  # The other rows' scores, where some rows were seen and some not.
    unknown_labels: list[Label]
    skipped: int  # Rows with no text or no label.

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        return {"unseen": fields.pop("unseen"), **fields.pop("scores"), **fields}


def evaluate(
    predictor: Predictor, paths: Sequence[Path], options: ReadOptions, threads: int
) -> Evaluation:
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
                new = np.flatnonzero(~predictor.has_seen(examples.inputs, threads))
                unseen.add(predictions, examples.targets, new)
    if not every.rows:
        raise SortalError("No row has both a text and a label, so there is nothing to score.")
    return Evaluation(
        every.scores(),
        every.rows - unseen.rows,
        unseen.scores() if 0 < unseen.rows < every.rows else None,
        labels.labels[len(predictor.labels) :],
        total - every.rows,
    )
