"""Running an ONNX graph."""

import os
from typing import Any

import numpy as np

from sortal import extras


def onnxruntime() -> Any:
    extras.require("onnx", "Predicting with an encoder")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    import onnxruntime

    return onnxruntime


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
