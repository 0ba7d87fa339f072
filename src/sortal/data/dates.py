"""Putting a column of dates or numbers in order, without guessing what 01/02/2024 means."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import numpy as np

from sortal.errors import SortalError, excerpt

_TYPED = re.compile(
    r"(\d+)[-/.年](\d+)[-/.月](\d+)日?(?:[ T,]+(\d+):(\d+)(?::(\d+))?\s*([ap]m)?)?", re.IGNORECASE
)


def _iso(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _typed(order: str, text: str) -> float:
    found = _TYPED.fullmatch(text)
    if not found or (order[0] == "y") != (len(found[1]) == 4):
        raise ValueError(text)
    year, month, day = (int(found[order.index(part) + 1]) for part in "ymd")
    hour, minute, second = (int(part or 0) for part in found.groups()[3:6])
    if found[7]:
        hour = hour % 12 + 12 * (found[7].lower() == "pm")
    year += 0 if year > 99 else 2000 if year < 69 else 1900
    return datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()


def ranks(cells: list[str], column: str) -> np.ndarray:
    """Each cell's place in time, from 0."""
    values = list(dict.fromkeys(cells))
    readers: list[Callable[[str], float]] = [float, _iso]
    readers += [partial(_typed, order) for order in ("ymd", "dmy", "mdy")]
    orders, furthest = [], 0
    for reader in readers:
        moments: list[float] = []
        with suppress(ValueError, OverflowError):
            moments.extend(reader(value.strip()) for value in values)
        furthest = max(furthest, len(moments))
        if len(moments) == len(values):
            orders.append(np.unique(moments, return_inverse=True)[1])
    fix = "dates written as 2024-12-31, or numbers"
    if not orders:
        odd = excerpt(values[furthest])
        raise SortalError(f'Column "{column}" holds "{odd}", which is not a date.', fix)
    if any((order != orders[0]).any() for order in orders):
        raise SortalError(
            f'Dates in column "{column}", such as {values[0]}, could be day first or month first.',
            fix,
        )
    return np.fromiter(map(dict(zip(values, orders[0], strict=True)).__getitem__, cells), np.int64)
