"""The choices that a user can make about training. None means that the model decides."""

import math
import os
import re
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from sortal.errors import SortalError
from sortal.threads import cores


@dataclass(frozen=True)
class Settings:
    model: str | None = None
    encoder: str | None = None
    vectors: str | None = None
    time: str | float | None = None
    max_error: float | None = None
    class_weight: dict | str | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    dim: int | None = None
    batch_size: int | None = None
    max_length: int | None = None
    dropout: float | None = None
    freeze: int | None = None
    loss: str | None = None
    long: str | None = None
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        for name, (kind, low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, kind) and low <= value <= high):
                what = "a whole number" if kind is Integral else "a number"
                raise SortalError(f"{option(name)} must be {what} from {low} to {high}: {value!r}.")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise SortalError(f"{option(name)} must be {' or '.join(choices)}.")
        for name in ("encoder", "vectors"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, os.fspath(getattr(self, name)))
        if not self.seconds > 0:
            raise SortalError(f'--time cannot be "{self.time}".', "--time 90s, 10m or 1h30m")

    @property
    def seconds(self) -> float:
        """The time budget. A bare number is in seconds."""
        if self.time is None:
            return math.inf
        found = _DURATION.fullmatch(str(self.time).strip().lower())
        amounts = found.groups("0") if found else ()
        return sum(
            float(amount) * unit for amount, unit in zip(amounts, (3600, 60, 1), strict=False)
        )

    @property
    def thread_count(self) -> int:
        return self.threads or cores()


# Settings that only some models take.
MODEL_OPTIONS = frozenset(
    """encoder vectors epochs learning_rate dim batch_size max_length dropout freeze loss
    long""".split()
)
_CHOICES = {"loss": ("ce", "bce"), "long": ("head-tail", "windows")}
_DURATION = re.compile(r"(?:{0} ?h ?)?(?:{0} ?m(?:in)? ?)?(?:{0} ?s?)?".format(r"(\d+\.?\d*)"))

_RANGES: dict[str, tuple[Any, float, float]] = {
    "max_error": (Real, 0.0001, 0.99),
    "epochs": (Integral, 1, 10_000),
    "learning_rate": (Real, 1e-9, 1_000),
    "dim": (Integral, 1, 2_048),
    "batch_size": (Integral, 1, 65_536),
    "max_length": (Integral, 8, 65_536),
    "dropout": (Real, 0, 0.9),
    "freeze": (Integral, 0, 100),
    "seed": (Integral, 0, 2**63 - 1),
    "threads": (Integral, 1, 1_024),
}


def option(setting: str) -> str:
    return "--" + setting.replace("_", "-")
