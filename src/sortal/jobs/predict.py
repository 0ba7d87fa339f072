"""`predict`: the input's rows, with the model's columns added."""

import logging
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from sortal.data.examples import Task
from sortal.data.options import ReadOptions
from sortal.data.questions import Question
from sortal.data.table import united
from sortal.decide.deciders import Predictions
from sortal.jobs.reading import Batch, batches_for, tables_for
from sortal.threads import in_order
from sortal.trained.predictor import Predictor

log = logging.getLogger(__name__)


def predict(
    predictor: Predictor,
    paths: Sequence[Path],
    options: ReadOptions,
    *,
    top: int | None,
    flat: bool,
    threads: int,
) -> Iterator[pl.DataFrame]:
    """At least one frame. With `flat`, lists of labels are joined, as spreadsheets want them."""
    with tables_for(predictor, paths, options, labelled=False) as tables:
        unite = united(tables)
        columns = unite(tables[0].head).columns
        asking = predictor.task is Task.QUESTION
        renamed = _making_way(columns, ["scores", "score"] if asking else ["top"] if top else [])

        batches = batches_for(predictor, tables, options)
        first = next(batches)
        # A column has one type, so where files may differ in having keys, indexes are text too.
        keyed = any(question.keys for question in first.questions) or any(
            table.head.schema != tables[0].head.schema for table in tables
        )

        def work(batch: Batch) -> pl.DataFrame:
            predictions = predictor.predict(batch.inputs, threads)
            if asking:
                added = _answer_columns(batch, predictions, keyed)
            else:
                added = prediction_columns(predictor, predictions, top, flat)
            return (unite(batch.frame) if tables[1:] else batch.frame).rename(renamed).hstack(added)

        # A quick model's scoring overlaps with reading and writing, which run on this thread.
        overlap = min(threads, 2) if predictor.model.cheap else 1
        yield from in_order(work, chain([first], batches), overlap)


def _making_way(columns: list[str], more: list[str]) -> dict[str, str]:
    renamed = {}
    for name in {"prediction", "confidence", *more}.intersection(columns):
        renamed[name] = f"input_{name}"
        while renamed[name] in columns:
            renamed[name] = f"input_{renamed[name]}"
        log.info('The input\'s column "%s" is kept as "%s".', name, renamed[name])
    return renamed


def prediction_columns(
    predictor: Predictor, predictions: Predictions, top: int | None, flat: bool
) -> list[pl.Series]:
    labels, chosen = pl.Series(predictor.labels, strict=False), predictions.chosen
    if predictor.task is Task.ONE:
        prediction = labels.gather(chosen.ids)
    else:
        lists = [[predictor.labels[number] for number in row] for row in chosen.lists()]
        prediction = pl.Series(lists, dtype=pl.List(labels.dtype))
        prediction = prediction.cast(pl.List(pl.String)).list.join("|") if flat else prediction
    columns = [
        _only(prediction, predictions.answered).alias("prediction"),
        _only(pl.Series("confidence", predictions.confidence), ~predictions.blank),
    ]
    if top:
        best = np.argsort(-predictions.probabilities, axis=1, kind="stable")[:, :top]
        scores = np.take_along_axis(predictions.probabilities, best, axis=1)
        entries = pl.DataFrame({"label": labels.gather(best.ravel()), "score": scores.ravel()})
        ranked = entries.to_struct("top").reshape((-1, best.shape[1])).arr.to_list()
        columns.append(_only(ranked, ~predictions.blank))
    return columns


def _answer_columns(batch: Batch, predictions: Predictions, keyed: bool) -> list[pl.Series]:
    keys = list(map(Question.key, batch.questions, predictions.chosen.ids.tolist()))
    if not keyed:  # Keys that first appear late in a file.
        keys = predictions.chosen.ids.tolist()
    scores = [row[~np.isnan(row)].tolist() for row in predictions.probabilities]
    answers = [key if sure else None for key, sure in zip(keys, predictions.answered, strict=True)]
    columns = [
        pl.Series("prediction", answers, pl.String if keyed else pl.Int64, strict=False),
        _only(pl.Series("confidence", predictions.confidence), ~predictions.blank),
        pl.Series("scores", scores, pl.List(pl.Float64)),
    ]
    if batch.owners is None:
        return columns
    remaining = list(map(iter, scores))
    own = pl.Series("score", [next(remaining[owner]) for owner in batch.owners], pl.Float64)
    return [*(column.gather(batch.owners) for column in columns), own]


def _only(column: pl.Series, kept: np.ndarray) -> pl.Series:
    return column if kept.all() else column.zip_with(pl.Series(kept), column.clear(len(column)))
