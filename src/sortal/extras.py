"""Optional dependencies, and what to say when they are missing."""

from importlib.util import find_spec

from sortal.errors import SortalError

_MODULES = {
    "onnx": ["onnxruntime", "tokenizers"],
    "transformer": ["torch", "transformers", "onnxscript", "onnxruntime"],
    "serve": ["fastapi", "uvicorn", "prometheus_client"],
    "ray": ["ray", "pandas"],
    "ja": ["transformers", "fugashi", "unidic_lite", "ipadic"],
}


def has(extra: str) -> bool:
    return all(find_spec(module) for module in _MODULES[extra])


def require(extra: str, purpose: str) -> None:
    if not has(extra):
        raise SortalError(
            f"{purpose} needs the extra sortal[{extra}].",
            f'pip install ".[{extra}]" in your copy of sortal',
        )
