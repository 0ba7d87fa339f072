"""The state of a run, kept beside its model so that `--resume` can go on from it."""

import hashlib
import logging
import pickle
from dataclasses import replace
from typing import Any

import torch

from sortal.atomic import whole_file
from sortal.errors import SortalError
from sortal.models.base import Lesson

log = logging.getLogger(__name__)


class Checkpoint:
    def __init__(self, lesson: Lesson) -> None:
        self.path, self.resume = lesson.checkpoint, lesson.resume
        examples = lesson.examples
        digest = hashlib.sha256(
            repr((replace(lesson.settings, threads=None), examples.labels)).encode()
        )
        arrays = examples.targets.starts, examples.targets.ids, examples.weights, lesson.plan.held
        for array in (*examples.inputs.buffers, *arrays):
            digest.update(array.data)
        self.fingerprint = digest.hexdigest()

    def load(self) -> dict[str, Any] | None:
        if not self.path or not self.path.exists():
            if self.resume:
                log.warning("There is no checkpoint to resume from, so training starts afresh.")
            return None
        try:
            state = torch.load(
                self.path, map_location="cpu", weights_only=True, mmap=not self.resume
            )
            same = state["fingerprint"] == self.fingerprint
        except (RuntimeError, pickle.UnpicklingError, EOFError, KeyError, TypeError, OSError):
            raise SortalError(f"{self.path} is not a sortal checkpoint.", "move it away") from None
        if not self.resume:
            log.warning("Starting afresh. With --resume, training would go on from %s.", self.path)
            return None
        if not same:
            raise SortalError(
                f"{self.path} is from a run with other data or options.",
                "the command that started that run, or leave out --resume",
            )
        return state

    def save(self, state: dict[str, Any]) -> None:
        if self.path:
            with whole_file(self.path) as file:
                torch.save({**state, "fingerprint": self.fingerprint}, file)
