"""From a torch network to the ONNX graph that ships."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from sortal.encoders.runtime import Graph, onnxruntime
from sortal.errors import SortalError

Inputs = dict[str, np.ndarray]


@contextmanager
def _silenced() -> Iterator[Path]:
    """The exporters' warnings concern their own workings. Gives a scratch folder."""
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


def seconds_for(network: nn.Module) -> float:
    """About how long exporting, quantizing and saving take on an ordinary machine."""
    weights = sum(parameter.numel() for parameter in network.parameters())
    return 3 + 0.07 * len(list(network.modules())) + weights / 7e6


def export(network: nn.Module, example: Inputs, check: Inputs) -> bytes:
    """A graph for any batch size and length, compared with `network` at the shape of `check`."""
    runtime = onnxruntime()
    tensors = {name: torch.from_numpy(array) for name, array in example.items()}
    with _silenced() as scratch, torch.no_grad():
        torch.onnx.export(
            network.eval(),
            (),
            scratch / "raw.onnx",
            kwargs=tensors,
            output_names=["logits"],
            dynamic_shapes={name: {0: "batch", 1: _length(name)} for name in tensors},
            optimize=False,  # ONNX Runtime folds the constants in a fraction of the time.
            external_data=False,
            verbose=False,
        )
        options = runtime.SessionOptions()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(scratch / "folded.onnx")
        options.log_severity_level = 3
        runtime.InferenceSession(scratch / "raw.onnx", options, ["CPUExecutionProvider"])
        graph = _without_notes(scratch / "folded.onnx")
        expected = network(**{name: torch.from_numpy(array) for name, array in check.items()})
    if not np.allclose(Graph(graph)(check)[0], expected[0].numpy(), atol=2e-3, rtol=1e-3):
        raise SortalError("This encoder gives other results on ONNX Runtime.", "another --encoder")
    return graph


def _length(name: str) -> str:
    return f"{name}_tokens" if name in ("question", "candidate") else "tokens"


def _without_notes(path: Path) -> bytes:
    """The exporter records stack traces, with this machine's paths in them."""
    import onnx

    model: Any = onnx.load(path)
    del model.graph.value_info[:]  # Shapes that the quantizer would find stale.
    for part in (model, model.graph, *model.graph.node, *model.graph.input, *model.graph.output):
        del part.metadata_props[:]
    return model.SerializeToString()


def quantize(graph: bytes) -> bytes:
    """Weights of 7 bits, which cannot saturate on CPUs without VNNI as 8 do."""
    onnxruntime()
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    with _silenced() as scratch:
        quantize_dynamic(
            onnx.load_from_string(graph),
            scratch / "small.onnx",
            op_types_to_quantize=["MatMul", "Gather"],
            per_channel=True,
            reduce_range=True,
        )
        return (scratch / "small.onnx").read_bytes()
