"""From a torch network to the ONNX graph that ships."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from sortal.encoders.runtime import Graph, onnxruntime, silenced
from sortal.errors import SortalError

Inputs = dict[str, np.ndarray]


def seconds_for(network: nn.Module) -> float:
    """About how long exporting, quantizing and saving take on an ordinary machine."""
    weights = sum(parameter.numel() for parameter in network.parameters())
    return 3 + 0.07 * len(list(network.modules())) + weights / 7e6


def export(network: nn.Module, example: Inputs, check: Inputs) -> bytes:
    """A graph for any batch size and length, compared with `network` at the shape of `check`."""
    runtime = onnxruntime()
    tensors = {name: torch.from_numpy(array) for name, array in example.items()}
    with silenced() as scratch, torch.no_grad():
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
