"""Running an ONNX graph."""

import logging
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sortal import extras


def onnxruntime() -> Any:
    extras.require("onnx", "Predicting with an encoder")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    import onnxruntime

    return onnxruntime


@contextmanager
def silenced() -> Iterator[Path]:
    """For ONNX's tools, whose warnings concern their own workings. Gives a scratch folder."""
    before = logging.root.manager.disable
    handlers = logging.root.handlers[:]
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(), tempfile.TemporaryDirectory() as scratch:
            warnings.simplefilter("ignore")
            yield Path(scratch)
    finally:
        logging.disable(before)
        logging.root.handlers[:] = handlers  # The quantizer sets one up as it logs.


class Graph:
    """Runs on the calling thread, so that callers can give each core a text of its own.

    That beats splitting one batch across cores, wastes nothing on padding, and keeps a quantized
    graph's result independent of other texts.
    """

    def __init__(self, content: bytes) -> None:
        runtime = onnxruntime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        # That fused kernel is several times slower than the two that it replaces.
        self._session = runtime.InferenceSession(
            content, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
        )

    def __call__(self, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        return self._session.run(None, inputs)
