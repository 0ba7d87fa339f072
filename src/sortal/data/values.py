"""From what Python callers hold to texts and labels: lists, arrays and data frame columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sortal.data.examples import Label, Task
from sortal.data.labels import Cell
from sortal.data.texts import Texts
from sortal.errors import SortalError, excerpt


def items_of(values: Any, what: str) -> list[Any]:
    """Plain Python values, in order. pandas' index plays no part."""
    if isinstance(values, (str, bytes, Mapping, set)) or not hasattr(values, "__iter__"):
        kind = type(values).__name__
        raise SortalError(f"The {what} must be a list or a column, not one {kind}.", f"[{what}]")
    if hasattr(values, "column_names") and not hasattr(values, "column_name"):
        raise SortalError(f"The {what} must be one column of the data set.", 'dataset["text"]')
    if hasattr(values, "toarray"):
        values = values.toarray()
    elif hasattr(values, "columns"):
        values = values.to_numpy()
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(values, method):
            return getattr(values, method)()
    return values if isinstance(values, list) else list(values)


def _is_missing(value: Any) -> bool:
    return (
        value is None
        or type(value).__name__ in ("NAType", "NaTType")
        or (isinstance(value, (float, np.floating)) and value != value)
    )


def texts_of(values: Any) -> Texts:
    """Missing values are blank texts. The columns of a data frame are joined."""

    def text(value: Any) -> str:
        if isinstance(value, (str, int, float, np.number)) or _is_missing(value):
            return "" if _is_missing(value) else str(value)
        raise SortalError(f"A text must be a string, not {type(value).__name__}: {excerpt(value)}")

    items = items_of(values, "texts")
    if len(getattr(values, "shape", ())) == 2 and values.shape[1] > 1:
        if not all(any(isinstance(cell, str) for cell in row) for row in items[:1]):
            raise SortalError("sortal learns from raw texts, not from a matrix of numbers.")
        items = ["\n".join(map(text, row)) for row in items]
    return Texts.of(items if set(map(type, items)) <= {str} else map(text, items))


def _label(value: Any) -> Label | None:
    value = value.item() if isinstance(value, np.generic) else value
    if _is_missing(value) or (isinstance(value, str) and not value.strip()):
        return None
    if not isinstance(value, (str, int, float)):
        raise SortalError(f"A label must be a string or a number: {excerpt(value)}")
    return value


def cells_of(values: Any) -> tuple[list[Cell], Task, int]:
    """Each row's labels, the task, and the width if they came as a matrix of 0 and 1."""
    items = items_of(values, "labels")
    several = (list, tuple, set, frozenset, np.ndarray)
    kinds = set(map(type, items))
    if not any(issubclass(kind, several) for kind in kinds):
        if kinds <= {str} or kinds <= {int}:
            return list(map({item: _label(item) for item in set(items)}.get, items)), Task.ONE, 0
        return list(map(_label, items)), Task.ONE, 0
    rows = [list(item) if isinstance(item, several) else [item] for item in items]
    widths = set(map(len, rows))
    # Lists of only 0 and 1, all of one length, are scikit-learn's indicator matrix.
    if len(widths) == 1 and min(widths) > 1 and all(x in (0, 1) for row in rows for x in row):
        return [np.flatnonzero(row).tolist() for row in rows], Task.SEVERAL, min(widths)
    cells: list[Cell] = [[x for x in map(_label, row) if x is not None] for row in rows]
    missing = (not isinstance(item, several) and _label(item) is None for item in items)
    return [None if no else cell for cell, no in zip(cells, missing, strict=True)], Task.SEVERAL, 0
