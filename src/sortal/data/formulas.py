"""Keeping CSV cells from running as spreadsheet formulas, reversibly.

A risky cell gains a leading apostrophe. So does one that only looks escaped, which is what lets
the reader take exactly one off again.
"""

import polars as pl

_RISKY = r"^'*(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_NUMBER = r"^[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?$"


def escape(cells: pl.Series) -> pl.Series:
    risky = cells.str.contains(_RISKY).fill_null(False)
    if not risky.any():
        return cells
    return ("'" + cells).zip_with(risky & ~cells.str.contains(_NUMBER), cells).alias(cells.name)


def unescape(cells: pl.Series) -> pl.Series:
    if not cells.str.starts_with("'").any():
        return cells
    return cells.str.slice(1).zip_with(
        cells.str.contains("^'" + _RISKY[1:]).fill_null(False), cells
    )
