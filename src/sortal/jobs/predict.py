"""`predict`: the input's rows, with the model's columns added."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from sortal.data.examples import Task
from sortal.data.layout import Layout, layout_of
from sortal.data.options import ReadOptions
from sortal.data.table import united
from sortal.decide.deciders import Predictions
from sortal.jobs.reading import remembered, tables_for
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
        known, unite = remembered(predictor), united(tables)
        layouts = [layout_of(table, table.head, options, known, labelled=False) for table in tables]
        renamed = _making_way(unite(tables[0].head).columns, top)

        def work(item: tuple[Layout, pl.DataFrame]) -> pl.DataFrame:
            layout, frame = item
            predictions = predictor.predict(layout.inputs(frame), threads)
            added = prediction_columns(predictor, predictions, top, flat)
            return (unite(frame) if tables[1:] else frame).rename(renamed).hstack(added)

        batches = (
            (layout, frame.slice(start, predictor.batch_rows))
            for table, layout in zip(tables, layouts, strict=True)
            for frame in table.batches()
            for start in range(0, max(len(frame), 1), predictor.batch_rows)
        )
        # Scoring overlaps with reading and writing, which run on this thread.
        yield from in_order(work, batches, min(threads, 2))


def _making_way(columns: list[str], top: int | None) -> dict[str, str]:
    renamed = {}
    for name in {"prediction", "confidence", *(["top"] if top else [])}.intersection(columns):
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


def _only(column: pl.Series, kept: np.ndarray) -> pl.Series:
    return column if kept.all() else column.zip_with(pl.Series(kept), column.clear(len(column)))
