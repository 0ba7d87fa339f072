"""`predict` on Ray Data: tasks read the files, and workers that hold the model label the batches.

Batches cross as pickles, so that every column keeps the very type that a local run gives it.
"""

import logging
import os
import pickle
from collections.abc import Iterator
from typing import Any

import polars as pl
import pyarrow as pa
import ray
from ray import cloudpickle

from sortal.cluster.connect import Cluster
from sortal.errors import SortalError
from sortal.jobs.predict import Labeller
from sortal.jobs.reading import Reader
from sortal.trained import storage
from sortal.trained.predictor import Predictor


def _boxed(value: object) -> pa.Table:
    return pa.table({"pickle": pa.array([cloudpickle.dumps(value)], pa.large_binary())})


def _unboxed(box: pa.Table) -> Iterator[Any]:
    return (pickle.loads(cell.as_buffer()) for cell in box["pickle"])


def _read(readers: pa.Table) -> Iterator[pa.Table]:
    """Bad input travels as a value, so that the caller can raise it as a local run would."""
    try:
        for read in _unboxed(readers):
            yield from map(_boxed, read())
    except SortalError as error:
        yield _boxed(error)
    except FileNotFoundError as error:
        fix = "put the data where every node has it at the same path"
        yield _boxed(SortalError(f"A Ray node has no file {error.filename}.", fix))


class _Worker:
    def __init__(self, job: list[ray.ObjectRef], threads: int) -> None:
        parts, self.label = ray.get(job[0])
        self.predictor, self.threads = storage.unpack(parts), threads

    def __call__(self, batches: pa.Table) -> Iterator[pa.Table]:
        for batch in _unboxed(batches):
            failed = isinstance(batch, SortalError)
            yield _boxed(batch if failed else self.label(self.predictor, batch, self.threads))


def predict(
    cluster: Cluster, predictor: Predictor, readers: list[Reader], label: Labeller
) -> Iterator[pl.DataFrame]:
    import ray.data

    logging.getLogger("ray.data").setLevel(os.environ.get("RAY_DATA_LOG_LEVEL", "CRITICAL"))
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.target_max_block_size = 16_384  # Each batch moves on as soon as it is read.
    how: dict[str, Any] = {"batch_size": None, "batch_format": "pyarrow"}
    labelled = (
        ray.data.from_arrow(list(map(_boxed, readers)))
        # Reading takes no CPU from the workers, which would otherwise leave it none.
        .map_batches(_read, **how, num_cpus=0, compute=ray.data.TaskPoolStrategy(cluster.workers))
        .map_batches(
            _Worker,
            **how,
            fn_constructor_args=([ray.put((storage.pack(predictor), label))], cluster.threads),
            compute=ray.data.ActorPoolStrategy(size=cluster.workers),
            num_cpus=cluster.threads,
            num_gpus=int(cluster.gpus and not predictor.model.quick),
        )
    )
    for box in labelled.iter_batches(**how):
        for frame in _unboxed(box):
            if isinstance(frame, SortalError):
                raise frame
            yield frame
