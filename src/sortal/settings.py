"""The choices that a user can make about training. None means that the model decides."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from sortal.errors import SortalError
from sortal.threads import cores


@dataclass(frozen=True)
class Settings:
    model: str | None = None
    max_error: float | None = None
    class_weight: dict | str | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    dim: int | None = None
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        for name, (kind, low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, kind) and low <= value <= high):
                what = "a whole number" if kind is Integral else "a number"
                raise SortalError(f"{option(name)} must be {what} from {low} to {high}: {value!r}.")

    @property
    def thread_count(self) -> int:
        return self.threads or cores()


# Settings that only some models take.
MODEL_OPTIONS = frozenset({"epochs", "learning_rate", "dim"})

_RANGES: dict[str, tuple[Any, float, float]] = {
    "max_error": (Real, 0.0001, 0.99),
    "epochs": (Integral, 1, 10_000),
    "learning_rate": (Real, 1e-9, 1_000),
    "dim": (Integral, 1, 2_048),
    "seed": (Integral, 0, 2**63 - 1),
    "threads": (Integral, 1, 1_024),
}


def option(setting: str) -> str:
    return "--" + setting.replace("_", "-")
