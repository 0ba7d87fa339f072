"""From an encoder's name to a folder that holds it. This is sortal's only use of the network."""

import os
import re
from contextlib import suppress
from pathlib import Path

from sortal.errors import SortalError, excerpt

_SMALL_FILES = ["*.json", "vocab.txt", "merges.txt", "*.model"]
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]
_TENSORFLOW = ["tf_model.h5", "*.ckpt.index", "*.ckpt-*.index", "saved_model.pb"]


def _has(folder: Path, patterns: list[str]) -> bool:
    return any(any(folder.glob(pattern)) for pattern in patterns)


def fetch(name: str) -> Path:
    folder = Path(name).expanduser()
    if not folder.is_dir():
        inside_a_folder = "/" in name and folder.parent.is_dir()
        if inside_a_folder or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name) or folder.exists():
            raise SortalError(f"There is no folder {name} to load an encoder from.")
        folder = _download(name)
    if not _has(folder, _WEIGHTS) and _has(folder, _TENSORFLOW):
        raise SortalError(
            f"{name} is a TensorFlow checkpoint, which must be converted to PyTorch once.",
            'in another environment, pip install "transformers<5" torch tensorflow, then run '
            "AutoModel.from_pretrained(FOLDER, from_tf=True).save_pretrained(FOLDER). For a .ckpt, "
            "pass its .index file and config=BertConfig.from_json_file(...)",
        )
    if not _has(folder, _WEIGHTS) or not (folder / "config.json").is_file():
        raise SortalError(
            f"{name} is not an encoder: it needs config.json, and model.safetensors or "
            "pytorch_model.bin."
        )
    return folder


def public_name(name: str) -> str:
    """What a model may record: a folder's name, but not where it was."""
    folder = Path(name).expanduser()
    return folder.resolve().name if folder.is_dir() else name


def _download(name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    def snapshot(weights: str, offline: bool) -> Path:
        patterns = [*_SMALL_FILES, weights]
        return Path(snapshot_download(name, allow_patterns=patterns, local_files_only=offline))

    for weights in _WEIGHTS:
        with suppress(OSError):
            if _has(folder := snapshot(weights, offline=True), _WEIGHTS):
                return folder
    try:
        for weights in [*_WEIGHTS, _TENSORFLOW[0]]:
            if _has(folder := snapshot(weights, offline=False), _WEIGHTS):
                break
    except Exception as error:  # The hub client lets its HTTP library's errors through.
        raise SortalError(
            f"The encoder {name} is no folder, and could not be downloaded: {excerpt(error, 160)}",
            "check the name and the network, or give a folder",
        ) from None
    return folder
