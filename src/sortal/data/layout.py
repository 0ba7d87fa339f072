"""Where a table keeps its texts and labels. A model remembers this about its training data."""

import logging
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from sortal.data.columns import NO, YES, Columns
from sortal.data.labels import Cell, plain
from sortal.data.options import ReadOptions
from sortal.data.source import Source, lines
from sortal.data.table import Table, as_text, cell_text, values_of
from sortal.data.texts import Texts
from sortal.errors import SortalError, excerpt, listing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    text: list[str]
    label: list[str] = field(default_factory=list)
    flags: bool = False  # The label columns are one per class, of 0 and 1.
    label_sep: str | None = None
    label_names: dict[str, str] = field(default_factory=dict)
    blank_means_none: bool = False
    skip_lines: int | None = None
    unnamed_columns: int = 0  # The width of a file that has no header.

    @property
    def names(self) -> list[str]:
        return self.text + self.label

    def texts(self, frame: pl.DataFrame) -> pl.Series:
        first, *rest = (as_text(frame[name]).fill_null("") for name in self.text)
        for column in rest:
            first = first + "\n" + column
        return first

    def inputs(self, frame: pl.DataFrame) -> Texts:
        return Texts.of_column(self.texts(frame))

    def cells(self, frame: pl.DataFrame) -> list[Cell]:
        """Each row's labels as written: one, a list of them, or None."""
        if self.flags:
            return self._flagged(frame)
        columns = [self._column(frame[name]) for name in self.label]
        if len(columns) == 1:
            return columns[0]
        rows = [[cell for cell in row if cell is not None] for row in zip(*columns, strict=True)]
        return [[x for cell in row for x in as_list(cell)] if row else self._blank for row in rows]

    @property
    def _blank(self) -> Cell:
        return [] if self.blank_means_none else None

    def _column(self, column: pl.Series) -> list[Cell]:
        if column.dtype.is_nested():
            return [self._cell(value) for value in values_of(column)]
        written = as_text(column).to_list()
        meanings = {value: self._cell(value) for value in set(written)}
        return list(map(meanings.__getitem__, written))

    def _cell(self, value: Any) -> Cell:
        if isinstance(value, str) and _LIST.fullmatch(value):  # A list, saved to CSV.
            value = [single or double or number for single, double, number in _ITEM.findall(value)]
        if isinstance(value, dict):
            raise SortalError(f"A label cannot be an object: {excerpt(cell_text(value))}")
        if isinstance(value, list):
            return [label for item in value for label in as_list(self._cell(item) or [])]
        text = cell_text(value) or ""
        if not plain(text):
            return self._blank
        if self.label_sep is None:
            return text
        return [label.strip() for label in text.split(self.label_sep) if label.strip()]

    def _flagged(self, frame: pl.DataFrame) -> list[Cell]:
        cells: list[Any] = [self._blank for _ in range(len(frame))]
        said = pl.repeat(False, len(frame), eager=True)
        for name in self.label:
            column = as_text(frame[name]).fill_null("").str.strip_chars().str.to_lowercase()
            if len(odd := column.filter(~column.is_in([*YES, *NO, ""]))):
                raise SortalError(f'Column "{name}" should hold 0 or 1, not "{excerpt(odd[0])}".')
            said |= column != ""
            for row in column.is_in(list(YES)).arg_true().to_list():
                cells[row] = [*(cells[row] or []), name]
        return [cell or [] if marked else cell for cell, marked in zip(cells, said, strict=True)]


_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|(-?\d+)""")
_LIST = re.compile(rf"\s*\[\s*(?:(?:{_ITEM.pattern})\s*,?\s*)*+\]\s*")


def as_list(cell: Any) -> list[Any]:
    return cell if isinstance(cell, list) else [cell]


def layout_of(
    table: Table, frame: pl.DataFrame, options: ReadOptions, known: Layout | None, labelled: bool
) -> Layout:
    """By the user's options, else as `known` where this table is alike, else from `frame`."""
    columns = Columns(table.name, frame)
    unnamed = 0 if table.has_header else frame.width
    alike = known if known and known.unnamed_columns == unnamed else None

    def chosen(role: str, given: Any) -> list[str]:
        if table.fixed:  # Options meant for other sources do not concern this one.
            if role not in frame.columns:
                raise SortalError(f"{table.name} has no labels.", "a folder for each class")
            return [role]
        if given:
            return list(dict.fromkeys(columns.named(name, f"--{role}") for name in given))
        matches = [columns.match(name) for name in getattr(alike, role, [])]
        return [] if None in matches else [name for name in matches if name is not None]

    label = (
        chosen("label", options.label) if labelled or (options.label and not table.fixed) else []
    )
    roles = ("weight", "group", "newest")
    aside = [columns.named(name, f"--{r}") for r in roles if (name := getattr(options, r))]
    text = chosen("text", options.text) or columns.text([*label, *aside])
    if labelled:
        label = label or columns.label([*text, *aside])
    if shared := set(text) & set(label):
        raise SortalError(f"{listing(shared)} cannot be both the text and the label.")
    same_labels = known is not None and list(map(plain, known.label)) == list(map(plain, label))
    layout = Layout(
        text,
        label,
        known.flags if known and same_labels else labelled and columns.are_flags(label),
        options.label_sep or (known.label_sep if known else None),
        known.label_names if known else {},
        options.blank_means_none or bool(known and known.blank_means_none),
        options.skip_lines,
        unnamed,
    )
    if not table.fixed:
        header = "" if table.has_header else " It has no header."
        labels = f"; label from {listing(label)}" if labelled else ""
        log.info("%s: text from %s%s.%s", table.name, " + ".join(text), labels, header)
    return layout


def with_label_names(layout: Layout, path: Path, written: set[str], options: ReadOptions) -> Layout:
    """Map the file's lines to the labels 0 to n-1 or 1 to n, whichever are `written`."""
    if not path.is_file():
        raise SortalError(f"There is no file {path}.")
    with Source.at(path, options).text() as text:
        names = [line.strip() for line in lines(text, str(path)) if line.strip()]
    numberings = [{str(n): name for n, name in enumerate(names, first)} for first in (0, 1)]
    fitting = [each for each in numberings if {value.strip() for value in written} <= each.keys()]
    if layout.label_names in fitting:
        return layout
    if len(fitting) != 1:
        last = len(names)
        fault = "could be either" if fitting else "are not"
        raise SortalError(
            f"{path} names {last} labels, but the data's labels {fault} 0 to {last - 1} "
            f"or 1 to {last}: {listing(sorted(written))}."
        )
    return replace(layout, label_names=fitting[0])
