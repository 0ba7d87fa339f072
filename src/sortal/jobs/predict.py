"""`predict`: the input's rows, with the model's columns added."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from sortal.data.examples import Task
from sortal.data.options import ReadOptions
from sortal.data.questions import Question
from sortal.data.table import making_way, united
from sortal.decide.deciders import Predictions
from sortal.jobs.reading import Batch, Reader, readers_for, tables_for
from sortal.threads import in_order
from sortal.trained.predictor import Predictor

Labeller = Callable[[Predictor, Batch, int], pl.DataFrame]  # The last argument is threads.
Runner = Callable[[Predictor, list[Reader], Labeller], Iterator[pl.DataFrame]]


def predict(
    predictor: Predictor,
    paths: Sequence[Path],
    options: ReadOptions,
    run: Runner,
    *,
    top: int | None,
    flat: bool,
) -> Iterator[pl.DataFrame]:
    """At least one frame. With `flat`, lists of labels are joined, as spreadsheets want them."""
    with tables_for(predictor, paths, options, labelled=False) as tables:
        unite, several = united(tables), len(tables) > 1
        asking = predictor.task is Task.QUESTION
        more = ["scores", "score"] if asking else ["top"] if top else []
        renamed = making_way(unite(tables[0].head).columns, ["prediction", "confidence", *more])
        readers = readers_for(predictor, tables, options)
        # A column has one type, so where files may differ in having keys, indexes are text too.
        keyed = asking and (
            any(question.keys for question in next(readers[0]()).questions)
            or any(table.head.schema != tables[0].head.schema for table in tables)
        )

        def label(predictor: Predictor, batch: Batch, threads: int) -> pl.DataFrame:
            predictions = predictor.predict(batch.inputs, threads)
            if asking:
                added = _answer_columns(batch, predictions, keyed)
            else:
                added = prediction_columns(predictor, predictions, top, flat)
            return (unite(batch.frame) if several else batch.frame).rename(renamed).hstack(added)

        yield from run(predictor, readers, label)


def locally(
    predictor: Predictor, readers: list[Reader], label: Labeller, threads: int
) -> Iterator[pl.DataFrame]:
    # A quick model's scoring overlaps with reading and writing, which run on this thread.
    overlap = min(threads, 2) if predictor.model.quick else 1
    batches = (batch for read in readers for batch in read())
    return in_order(lambda batch: label(predictor, batch, threads), batches, overlap)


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
