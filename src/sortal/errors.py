"""The one error that bad input raises, and the wording that messages share."""

from collections.abc import Iterable


class SortalError(ValueError):
    """A fault in the user's input: what is wrong and, where known, what to try."""

    def __init__(self, fault: str, fix: str = "") -> None:
        super().__init__(f"{fault}\nTry: {fix}" if fix else fault)


def excerpt(value: object, length: int = 40) -> str:
    text = " ".join(str(value)[: 4 * length].split())
    return text if len(text) <= length else text[: length - 1] + "…"


def listing(values: Iterable[object], most: int = 12) -> str:
    shown = [excerpt(value, 80) for value in values]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
