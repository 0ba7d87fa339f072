"""Opening data the way that a model's training data was opened."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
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


Reader = Callable[[], Iterator[Batch]]


def remembered(predictor: Predictor) -> Any:
    kind = QuestionLayout if predictor.task is Task.QUESTION else Layout
    return kind(**predictor.columns) if predictor.columns else None


def readers_for(predictor: Predictor, tables: list[Table], options: ReadOptions) -> list[Reader]:
    """A reader per table, which gives at least one batch. Every table's columns are checked now."""
    known = remembered(predictor)

    def reader(table: Table) -> Reader:
        bare = replace(table, head=table.head.clear())  # A reader may be sent to another machine.
        if predictor.task is Task.QUESTION:
            asking = question_layout(table, options, known, labelled=False, required=True)
            assert asking
            return partial(_questions, bare, asking)
        layout = layout_of(table, table.head, options, known, labelled=False)
        return partial(_texts, bare, layout, predictor.batch_rows)

    return list(map(reader, tables))


def _questions(table: Table, layout: QuestionLayout) -> Iterator[Batch]:
    for frame, questions, owners in layout.batches(table):
        paired = owners if layout.form == "pairs" else None
        yield Batch(frame, Questions.of(questions), questions, paired)


def _texts(table: Table, layout: Layout, rows: int) -> Iterator[Batch]:
    for whole in table.batches():
        for start in range(0, max(len(whole), 1), rows):
            frame = whole.slice(start, rows)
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
