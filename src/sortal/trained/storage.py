"""The model folder: `sortal.json` beside the files that it names. See docs/format.md."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from sortal import __version__
from sortal.atomic import whole_file
from sortal.data.examples import Task
from sortal.decide.abstain import Abstention
from sortal.decide.deciders import DECIDERS
from sortal.errors import SortalError
from sortal.models import MODELS, model_class
from sortal.models.base import Parts, Step
from sortal.settings import Settings
from sortal.trained.cascade import Cascade
from sortal.trained.predictor import Predictor

FORMAT = 1
CARD = "sortal.json"
_SEEN = "seen.safetensors"
_STORED_NAME = re.compile(r"[\w.-]+-[0-9a-f]{16}\.\w+")


def pack(predictor: Predictor) -> Parts:
    """The whole predictor as JSON values and file contents."""
    parts, settings = predictor.model.to_parts(), predictor.settings
    if isinstance(settings.class_weight, dict):  # JSON would turn number labels into strings.
        settings = replace(settings, class_weight=list(settings.class_weight.items()))  # type: ignore[arg-type]
    card = {
        "format": FORMAT,
        "sortal": __version__,
        "task": predictor.task,
        "labels": predictor.labels,
        "indicator": predictor.indicator,
        "columns": predictor.columns,
        "settings": {name: value for name, value in asdict(settings).items() if value is not None},
        "model": {"name": predictor.model.name, **parts.config},
        "decider": asdict(predictor.decider),
        "abstention": predictor.abstention and asdict(predictor.abstention),
        "validation": predictor.validation,
        "history": [asdict(step) for step in predictor.history],
    }
    seen = safetensors.numpy.save({"fingerprints": predictor.fingerprints})
    return Parts(card, {**parts.files, _SEEN: seen})


def unpack(parts: Parts) -> Predictor:
    card, task = parts.config, Task(parts.config["task"])
    settings, name = dict(card["settings"]), card["model"]["name"]
    if isinstance(settings.get("class_weight"), list):
        settings["class_weight"] = dict(settings["class_weight"])
    return Predictor(
        task,
        card["labels"],
        (Cascade if name == Cascade.name else model_class(name)).from_parts(
            Parts(card["model"], parts.files)
        ),
        DECIDERS[task](**card["decider"]),
        Settings(**settings),
        safetensors.numpy.load(parts.files[_SEEN])["fingerprints"],
        card["abstention"] and Abstention(**card["abstention"]),
        [Step(**step) for step in card["history"]],
        card["validation"],
        card["columns"],
        card["indicator"],
    )


def _stored_name(name: str, content: bytes) -> str:
    stem, _, suffix = name.rpartition(".")
    return f"{stem}-{hashlib.sha256(content).hexdigest()[:16]}.{suffix}"


def check_destination(folder: Path) -> set[str]:
    """Make sure that a model may be saved here. Give the files of the one it would replace."""
    if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
        raise SortalError(f"{folder} is a file, or inside one. A model is saved as a folder.")
    if not (folder / CARD).exists():
        return set()
    try:
        names = json.loads((folder / CARD).read_bytes())["files"].values()
        return set(filter(_STORED_NAME.fullmatch, names))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise SortalError(
            f"{folder / CARD} is not a model's, so it will not be overwritten.", "another -o"
        ) from None


def save(predictor: Predictor, folder: Path) -> None:
    """Files go in under names made from their contents; then one rename switches the model."""
    older, parts = check_destination(folder), pack(predictor)
    names = {name: _stored_name(name, content) for name, content in parts.files.items()}
    card = json.dumps(
        {**parts.config, "files": names}, indent=1, ensure_ascii=False, default=_plain
    )
    contents = {names[name]: content for name, content in parts.files.items()}
    try:
        for name, content in {**contents, CARD: card.encode() + b"\n"}.items():
            with whole_file(folder / name) as file:
                file.write(content)
    finally:
        # Whichever model the card now names is kept, even if an interrupt came just after it.
        with suppress(OSError):
            for name in (older | contents.keys()) - check_destination(folder):
                (folder / name).unlink(missing_ok=True)


def _plain(value: np.generic) -> Any:
    return value.item()


def load(folder: Path) -> Predictor:
    folder = folder.parent if folder.name == CARD else folder
    if not (folder / CARD).is_file():
        reason = f"it has no {CARD}" if folder.is_dir() else "there is no such folder"
        raise SortalError(f"{folder} is not a model: {reason}.")
    try:
        card = json.loads((folder / CARD).read_bytes())
        if card["format"] > FORMAT or card["model"]["name"] not in [*MODELS, Cascade.name]:
            raise SortalError(
                f"{folder} was saved by a newer version of sortal, in format {card['format']}. "
                f"This one reads format {FORMAT}.",
                "upgrade sortal",
            )
        files = {name: _read(folder, name, stored) for name, stored in card["files"].items()}
        return unpack(Parts(card, files))
    except SortalError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise SortalError(f"{folder / CARD} is damaged or cut short: {error}") from None


def _read(folder: Path, name: str, stored: str) -> bytes:
    if not _STORED_NAME.fullmatch(stored) or not (folder / stored).is_file():
        raise SortalError(f"The model {folder} is incomplete: {stored} is missing.")
    content = (folder / stored).read_bytes()
    if _stored_name(name, content) != stored:
        raise SortalError(
            f"{folder / stored} is damaged or cut short (truncated).", "copy it again"
        )
    return content
