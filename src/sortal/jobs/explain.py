"""`explain`: each prediction, with the words behind it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from sortal.data.options import ReadOptions
from sortal.jobs.reading import readers_for, tables_for
from sortal.results.explain import Explanation
from sortal.trained.predictor import Predictor


def explain(
    predictor: Predictor, paths: Sequence[Path], options: ReadOptions, threads: int
) -> Iterator[Explanation]:
    with tables_for(predictor, paths, options, labelled=False) as tables:
        for read in readers_for(predictor, tables, options):
            for batch in read():
                for item in batch.questions or batch.inputs:
                    yield predictor.explain(item, threads)
