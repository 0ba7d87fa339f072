"""From tables to examples: whole for training, and a batch at a time for evaluation."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from sortal.data import dates
from sortal.data.answers import examples_of_questions
from sortal.data.columns import Columns
from sortal.data.examples import Examples, Task
from sortal.data.labels import Cell, LabelSet, examples_of
from sortal.data.layout import Layout, as_list, layout_of, with_label_names
from sortal.data.options import ReadOptions
from sortal.data.question_layout import QuestionLayout, question_layout
from sortal.data.questions import Question
from sortal.data.table import Table, as_text
from sortal.data.texts import Texts
from sortal.errors import SortalError, excerpt, listing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    examples: Examples
    layout: Layout | QuestionLayout
    owners: np.ndarray  # Each table row's text or question, as `examples.rows` count them.
    sizes: list[int]  # The rows in each table.


def read_examples(
    tables: Sequence[Table],
    options: ReadOptions,
    like: Dataset | None = None,
    questions: bool | None = None,
) -> Dataset:
    """Every labelled row. With `like`, in that data's task, columns and label numbers.

    `questions` says whether the tables must hold those, where the user's model settles it.
    """
    first: Any = like.layout if like else None
    texts, owners = [], []
    cells: list[Cell] = []
    asked: list[Question] = []
    extras: dict[str, list[pl.Series]] = {"weight": [], "group": [], "newest": []}
    for table in tables:
        frame = pl.concat(table.batches())
        questions = isinstance(first, QuestionLayout) if first else questions
        layout: Any = None
        if questions is not False:
            layout = question_layout(table, options, first, labelled=True, required=bool(questions))
        if layout:
            found, own = layout.read(frame, table.name)
            owners.append(own + len(asked))
            asked += found
            frame = frame[np.unique(own, return_index=True)[1]]
        else:
            layout = layout_of(table, frame, options, first, labelled=True)
            owners.append(np.arange(len(frame)) + len(cells))
            texts.append(layout.texts(frame))
            cells += layout.cells(frame)
        first = first or layout
        for role, parts in extras.items():
            if name := getattr(options, role):
                column = frame[Columns(table.name, frame).named(name, f"--{role}")]
                parts.append(as_text(column).fill_null("").str.strip_chars().alias(name))
    weight, group, newest = (pl.concat(parts) if parts else None for parts in extras.values())
    more: dict[str, Any] = {
        "weights": None if weight is None else _weights(weight),
        "groups": None if group is None else _groups(group),
    }
    if isinstance(first, QuestionLayout):
        examples = examples_of_questions(asked, quiet=like is not None, **more)
    else:
        first = _with_names(first, options, [cells])
        task = like.examples.task if like else _task(cells, first)
        known = LabelSet(like.examples.labels) if like else None
        inputs = Texts.of_column(pl.concat(texts))
        examples = examples_of(inputs, _fitted(cells, task, first), task, known=known, **more)
    if newest is not None:
        times = dates.ranks(newest.gather(examples.rows).to_list(), newest.name)
        examples = replace(examples, times=times)
    if not like:
        _note_joined_labels(examples)
    return Dataset(examples, first, np.concatenate(owners), list(map(len, owners)))


def stream_examples(
    tables: Sequence[Table],
    options: ReadOptions,
    known: Any,
    task: Task,
    labels: LabelSet,
) -> Iterator[tuple[Examples, int]]:
    """Each batch's examples, and the number of rows that it had. New labels join `labels`."""
    if task is Task.QUESTION:
        for table in tables:
            asking = question_layout(table, options, known, labelled=True, required=True)
            assert asking
            for _, questions, _ in asking.batches(table):
                yield examples_of_questions(questions, quiet=True), len(questions)
        return
    layouts = [layout_of(table, table.head, options, known, labelled=True) for table in tables]
    pairs = list(zip(tables, layouts, strict=True))
    all_cells = (layout.cells(frame) for table, layout in pairs for frame in table.batches())
    named = _with_names(layouts[0], options, all_cells)
    for table, layout in pairs:
        for frame in table.batches():
            cells = _fitted(layout.cells(frame), task, named)
            yield examples_of(layout.inputs(frame), cells, task, known=labels), len(frame)


def _with_names(layout: Layout, options: ReadOptions, batches: Iterable[list[Cell]]) -> Layout:
    if options.label_names is None:
        return layout
    cells = (cell for cell in chain.from_iterable(batches) if cell is not None)
    written = set(chain.from_iterable(map(as_list, cells)))
    return with_label_names(layout, options.label_names, written, options)


def _task(cells: list[Cell], layout: Layout) -> Task:
    lists = (cell for cell in cells if isinstance(cell, list))
    if layout.flags and not layout.blank_means_none:
        lists = (cell for cell in lists if len(cell) > 1)
    return Task.ONE if next(lists, None) is None else Task.SEVERAL


def _fitted(cells: list[Any], task: Task, layout: Layout) -> list[Cell]:
    """Cells in the form that the task takes, with numbers replaced by their names."""

    def named(label: str) -> str:
        return layout.label_names.get(label.strip(), label)

    def single(labels: list[str]) -> Cell:
        if len(labels) > 1:
            raise SortalError(
                f"The model gives one label per text, but a row has several: {listing(labels)}."
            )
        return named(labels[0]) if labels else None

    if task is Task.SEVERAL:
        return [None if cell is None else list(map(named, as_list(cell))) for cell in cells]
    if layout.label_names or list in set(map(type, cells)):
        return [None if cell is None else single(as_list(cell)) for cell in cells]
    return cells


def _weights(column: pl.Series) -> np.ndarray:
    weights = column.replace("", "1").cast(pl.Float64, strict=False)
    if len(odd := column.filter(weights.is_null())):
        raise SortalError(f'Column "{column.name}" holds "{excerpt(odd[0])}", not a number.')
    return weights.to_numpy()


def _groups(column: pl.Series) -> np.ndarray:
    """Rows with a blank cell belong to no group."""
    numbers = column.rank("dense").to_numpy().astype(np.int64)
    return np.where((column == "").to_numpy(), -1 - np.arange(len(column)), numbers)


def _note_joined_labels(examples: Examples) -> None:
    labels = set(map(str, examples.labels))
    for separator in "|;," if examples.task is Task.ONE else "":
        parts = {label: [part.strip() for part in label.split(separator)] for label in labels}
        joined = [label for label, own in parts.items() if own[1:] and labels.intersection(own)]
        if joined:
            log.warning(
                "Labels such as \"%s\" look like several joined. If so, add --label-sep '%s'",
                min(joined),
                separator,
            )
            return
