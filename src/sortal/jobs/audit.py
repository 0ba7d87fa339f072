"""`audit`: the suspect rows of labelled files, worst first, ready to correct."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from sortal.audit.copies import copies
from sortal.audit.finding import Finding, Problem
from sortal.audit.labels import out_of_fold, wrong_labels
from sortal.audit.shortcuts import shortcuts
from sortal.data.dataset import Dataset, read_examples
from sortal.data.examples import Task
from sortal.data.options import ReadOptions
from sortal.data.sources import open_tables
from sortal.data.table import making_way, whole
from sortal.models.base import Watcher
from sortal.settings import Settings


@dataclass(frozen=True)
class Audit:
    rows: int
    counts: Counter[Problem]
    shortcuts: list[str]
    suspects: pl.DataFrame  # The findings' columns, then the input's.


def audit(
    paths: Sequence[Path], options: ReadOptions, settings: Settings, watcher: Watcher, *, flat: bool
) -> Audit:
    """With `flat`, lists of labels are joined, as spreadsheets want them."""
    with open_tables(paths, options, labelled=True) as tables:
        dataset = read_examples(tables, options)
        frame = whole(tables)
    examples = dataset.examples
    examples.check_learnable()
    # Where each example stands: among all rows, then in its own file.
    places = np.unique(dataset.owners, return_index=True)[1][examples.rows]
    starts = np.cumsum([0, *dataset.sizes])
    files = np.searchsorted(starts, places, "right") - 1
    numbers = places - starts[files] + 1

    def named(example: int) -> str:
        return f"row {numbers[example]}" + (f" of {tables[files[example]].name}" * bool(tables[1:]))

    judged = out_of_fold(examples, settings, watcher)
    wrong = [found for run in judged for found in wrong_labels(examples, *run)]
    watcher.progress("Comparing texts", 1)
    findings = [
        *wrong,
        *copies(examples, files, settings.thread_count),
        *shortcuts(examples, settings),
    ]
    # A line per row, under its worst problem. A shortcut has a line of its own, on one example.
    lines: dict[object, list[Finding]] = {}
    for found in sorted(findings, key=lambda found: (-found.severity, found.example)):
        key = found.detail if found.problem is Problem.SHORTCUT else found.example
        lines.setdefault(key, []).append(found)

    def detail(found: Finding) -> str:
        return (
            found.detail if found.other is None else found.detail.format(other=named(found.other))
        )

    listed = [own[0].example for own in lines.values()]
    columns = [
        pl.Series("row", numbers[listed], pl.Int64),
        pl.Series("problem", [own[0].problem.value for own in lines.values()], pl.String),
        _suggestions(dataset, [own[0] for own in lines.values()], flat),
        pl.Series("detail", [" ".join(map(detail, own)) for own in lines.values()], pl.String),
    ]
    if tables[1:]:
        columns.insert(0, pl.Series("source", [tables[n].name for n in files[listed]], pl.String))
    renamed = making_way(frame.columns, [column.name for column in columns])
    return Audit(
        len(examples),
        Counter(found.problem for found in findings),
        [found.detail for found in findings if found.problem is Problem.SHORTCUT],
        pl.DataFrame(columns).hstack(frame[places[listed]].rename(renamed)),
    )


def _suggestions(dataset: Dataset, findings: list[Finding], flat: bool) -> pl.Series:
    """Labels by name, and a question's candidates by their text."""
    examples = dataset.examples

    def names(found: Finding) -> list[str] | None:
        asking = examples.task is Task.QUESTION
        known = examples.inputs[found.example].candidates if asking else examples.labels
        return None if found.suggestion is None else [str(known[n]) for n in found.suggestion]

    lists = pl.Series("suggestion", list(map(names, findings)), pl.List(pl.String))
    separator = getattr(dataset.layout, "label_sep", None) or "|"
    return lists if examples.task is Task.SEVERAL and not flat else lists.list.join(separator)
