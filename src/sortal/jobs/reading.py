"""Opening data the way that a model's training data was opened."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sortal.data.examples import Task
from sortal.data.layout import Layout, layout_of
from sortal.data.options import ReadOptions
from sortal.data.question_layout import QuestionLayout, question_layout
from sortal.data.questions import Question, Questions
from sortal.data.sources import open_tables
from sortal.data.table import Table
from sortal.trained.predictor import Predictor


@dataclass(frozen=True)
class Batch:
    """Some rows of a table, and what a model reads from them."""

    frame: pl.DataFrame
    inputs: Any
    questions: list[Question] = field(default_factory=list)
    owners: np.ndarray | None = None  # Where a row is one pair: its question.


def remembered(predictor: Predictor) -> Any:
    kind = QuestionLayout if predictor.task is Task.QUESTION else Layout
    return kind(**predictor.columns) if predictor.columns else None


def batches_for(predictor: Predictor, tables: list[Table], options: ReadOptions) -> Iterator[Batch]:
    """At least one batch. Every table's columns are checked before any is read."""
    known = remembered(predictor)
    if predictor.task is Task.QUESTION:
        found = [question_layout(t, options, known, labelled=False, required=True) for t in tables]
        for table, asking in zip(tables, filter(None, found), strict=True):
            for frame, questions, owners in asking.batches(table):
                paired = owners if asking.form == "pairs" else None
                yield Batch(frame, Questions.of(questions), questions, paired)
        return
    layouts = [layout_of(table, table.head, options, known, labelled=False) for table in tables]
    for table, layout in zip(tables, layouts, strict=True):
        for whole in table.batches():
            for start in range(0, max(len(whole), 1), predictor.batch_rows):
                frame = whole.slice(start, predictor.batch_rows)
                yield Batch(frame, layout.inputs(frame))


@contextmanager
def tables_for(
    predictor: Predictor, paths: Sequence[Path], options: ReadOptions, *, labelled: bool
) -> Iterator[list[Table]]:
    known = remembered(predictor) or Layout([])
    if options.skip_lines is None and isinstance(known, Layout):
        options = replace(options, skip_lines=known.skip_lines)
    with open_tables(paths, options, labelled=labelled, expected=known.names) as tables:
        yield tables
