"""Opening data the way that a model's training data was opened."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from sortal.data.layout import Layout
from sortal.data.options import ReadOptions
from sortal.data.sources import open_tables
from sortal.data.table import Table
from sortal.trained.predictor import Predictor


def remembered(predictor: Predictor) -> Layout | None:
    return Layout(**predictor.columns) if predictor.columns else None


@contextmanager
def tables_for(
    predictor: Predictor, paths: Sequence[Path], options: ReadOptions, *, labelled: bool
) -> Iterator[list[Table]]:
    known = remembered(predictor) or Layout([])
    if options.skip_lines is None:
        options = replace(options, skip_lines=known.skip_lines)
    with open_tables(
        paths, options, labelled=labelled, expected=known.text + known.label
    ) as tables:
        yield tables
