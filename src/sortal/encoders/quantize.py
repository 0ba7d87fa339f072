"""Making an ONNX graph smaller and quicker with 8-bit arithmetic."""

from sortal.encoders.runtime import onnxruntime, silenced


def quantize(graph: bytes) -> bytes:
    """Weights of 7 bits, which cannot saturate on CPUs without VNNI as 8 do."""
    onnxruntime()
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    with silenced() as scratch:
        quantize_dynamic(
            onnx.load_from_string(graph),
            scratch / "small.onnx",
            op_types_to_quantize=["MatMul", "Gather"],
            per_channel=True,
            reduce_range=True,
        )
        return (scratch / "small.onnx").read_bytes()
