"""Finding the header in a grid of cells, below any title, or that there is none."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from statistics import median

import polars as pl

from sortal import limits
from sortal.data import names
from sortal.data.labels import plain
from sortal.data.table import Table
from sortal.errors import SortalError

Row = Sequence[str]
MOST_TITLE_ROWS = 10
_NUMBER = re.compile(r"[-+]?\d[\d.,:/ -]*")
_UNNAMED = re.compile(r"column_\d+")


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_row: int  # Where the data begins.
    present: bool
    known: int  # How many of the names are usual or expected ones.


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def find(rows: Sequence[Row], expected: Collection[str], present: bool | None) -> Header:
    """`expected` are column names that the user or a model gave; `present` overrides the guess."""
    used = [index for index, row in enumerate(rows) if filled(row)]
    if not used:
        return Header([], len(rows), False, 0)
    wanted = {plain(name) for name in expected if not name.isdigit()}
    width = Counter(len(rows[index]) for index in used).most_common(1)[0][0]

    def below(index: int) -> list[Row]:
        return [rows[other] for other in used if other > index and rows[other] != rows[index]]

    def known(index: int) -> int:
        # A "name" that comes again further down is a label such as `question`.
        cells = [(column, cell) for column, cell in enumerate(rows[index]) if len(cell) < 200]
        named = [(at, cell) for at, cell in cells if names.is_known(cell) or plain(cell) in wanted]
        if len(named) == 1 and len(rows[index]) > 1:
            terse = all(len(cell) < 12 and " " not in cell for cell in rows[index])
            plain_name = terse and plain(named[0][1]) in ("text", "label")
            return int(plain_name or not _recurs(*named[0], below(index)))
        return len({plain(cell) for _, cell in named})

    # A title fills fewer cells than the header under it.
    top, opening = used[0], used[:MOST_TITLE_ROWS]
    for place, index in enumerate(opening[1:], 1):
        above = max(filled(rows[other]) for other in opening[:place])
        if above == 1 < filled(rows[index]):
            titled = known(index) or (not known(top) and _is_header(rows[index], below(index)))
        else:
            titled = known(index) > max(known(top), above >= filled(rows[index]))
        if titled:
            top = index
    if present is None:
        present = known(top) > 0 or _is_header(rows[top], below(top))
    elif not present:
        top = used[0]
    if present:
        return Header(_unique(rows[top], len(rows[top])), top + 1, True, known(top))
    return Header(_unique([], width), top, False, 0)


def _column(index: int, rows: Sequence[Row]) -> list[str]:
    return [row[index].strip() for row in rows if index < len(row) and row[index].strip()]


def _recurs(index: int, cell: str, below: Sequence[Row]) -> bool:
    return cell.strip() in _column(index, below)


def _is_header(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row with no usual name differs in kind from the rows below it."""
    cells = [(index, cell.strip()) for index, cell in enumerate(row) if cell.strip()]
    if any(_NUMBER.fullmatch(cell) or _recurs(index, cell, below) for index, cell in cells):
        return False
    unlike = False
    for index, cell in cells:
        if not (column := _column(index, below)):
            continue
        once = sum(times == 1 for times in Counter(column).values())
        if len(column) >= 20 and once == 0 and len(cell) < 60:
            return True  # A class that no other row has, where every class has several.
        unlike |= all(map(_NUMBER.fullmatch, column)) or 2 * len(cell) < median(map(len, column))
    short = all(len(cell) <= 40 and len(cell.split()) <= 3 for _, cell in cells)
    return short and unlike and len(row) > 1


def _unique(cells: Row, width: int) -> list[str]:
    if width > limits.COLUMNS:
        raise SortalError(f"There are {width:,} columns, and the limit is {limits.COLUMNS:,}.")
    taken: dict[str, None] = {}
    for index in range(width):
        name = cells[index] if index < len(cells) and cells[index].strip() else ""
        name = name or f"column_{index + 1}"
        while name in taken:
            name += f"_{index + 1}"
        taken[name] = None
    return list(taken)


def without_unused_columns(table: Table) -> Table:
    """Drop columns with no name and no cells, as a separator that ends each row leaves."""

    def empty(frame: pl.DataFrame, columns: list[str]) -> list[str]:
        return [name for name in columns if not (frame[name].cast(pl.String) != "").any()]

    unused = empty(table.head, list(filter(_UNNAMED.fullmatch, table.columns)))
    for frame in table.batches() if unused else ():
        if not (unused := empty(frame, unused)):
            break
    if not unused or len(unused) == len(table.columns):
        return table
    return replace(
        table,
        head=table.head.drop(unused),
        batches=lambda: (frame.drop(unused) for frame in table.batches()),
    )
