"""Finding which columns hold the text and the label."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from sortal.data import names
from sortal.data.labels import plain
from sortal.data.table import JSON, as_text
from sortal.errors import SortalError, excerpt, listing

YES, NO = {"1", "1.0", "true", "yes"}, {"0", "0.0", "false", "no"}
SAMPLE_ROWS = 2_000


@dataclass(frozen=True)
class Column:
    """What a sample of a column's cells looks like."""

    cells: pl.Series

    @property
    def name(self) -> str:
        return self.cells.name

    @cached_property
    def values(self) -> list[str]:
        cells = self.cells.explode() if self.cells.dtype == pl.List else self.cells
        return [value.strip() for value in as_text(cells).drop_nulls() if value.strip()]

    @cached_property
    def distinct(self) -> set[str]:
        return {plain(value[:200]) for value in set(self.values)}

    @property
    def is_flag(self) -> bool:
        return bool(self.values) and not self.cells.dtype.is_nested() and self.distinct <= YES | NO

    @property
    def has_words(self) -> bool:
        wordy = sum(bool(re.search(r"[^\d\s.,:/+-]", value)) for value in self.values)
        textual = self.cells.dtype in (pl.String, pl.Categorical, JSON)
        return textual and 2 * wordy >= len(self.values)

    @cached_property
    def is_prose(self) -> bool:
        # Several words, or several characters of a script that needs no spaces.
        prose = sum(bool(re.search(r"\S\s+\S|[^\x00-\u0dff]{4}", v)) for v in self.values)
        sparse = 5 * len(self.values) < len(self.cells)
        varied = not self.is_categorical or max(map(len, self.values)) > 60
        return self.has_words and 2 * prose > len(self.values) and varied and not sparse

    @property
    def is_categorical(self) -> bool:
        few = len(self.distinct) <= 0.6 * len(self.values) and len(self.distinct) > 1
        return few and not names.is_id(self.name) and 20 * len(self.values) >= len(self.cells)

    def describe(self) -> str:
        samples = list(dict.fromkeys(self.values))[:3]
        return f"  {self.name}: {', '.join(excerpt(value, 30) for value in samples)}"


class Columns:
    def __init__(self, source: str, frame: pl.DataFrame) -> None:
        sample = frame.sample(SAMPLE_ROWS, seed=0) if len(frame) > SAMPLE_ROWS else frame
        self.source = source
        self.all = {cells.name: Column(cells) for cells in sample.get_columns()}

    def match(self, name: str) -> str | None:
        if name in self.all:
            return name
        return next((own for own in self.all if plain(own) == plain(name)), None)

    def named(self, name: str, option: str) -> str:
        """The column that the user gave by name, or by number from 1."""
        if (found := self.match(name)) is not None:
            return found
        if name.isdecimal() and 1 <= int(name) <= len(self.all):
            return list(self.all)[int(name) - 1]
        suited = [
            column.name
            for column in self.all.values()
            if (column.is_prose if option == "--text" else column.is_categorical)
        ]
        raise SortalError(
            f'{self.source} has no column "{name}". Its columns are: {listing(self.all, 30)}.',
            self._option(option, suited[:1]),
        )

    def text(self, taken: Sequence[str]) -> list[str]:
        free = [column for column in self.all.values() if column.name not in taken]
        wordy = [column for column in free if column.has_words]
        headings = [column for column in wordy if plain(column.name) in names.HEADINGS]
        found = (
            [column for column in free if plain(column.name) == "text"]
            or [column for column in wordy if plain(column.name) in names.BODIES]
            or [column for column in wordy if _ends_in(column, names.BODIES) and column.is_prose]
            or [column for column in free if column.is_prose]
            or [column for column in wordy if not column.is_categorical and not _is_other(column)]
            or (free if len(free) == 1 else [])
        )
        if len(found) != 1:
            raise self._unclear("text", found, free, joined=True)
        joined = [c for c in headings if c.is_prose and c.name != found[0].name]
        return [column.name for column in [*joined, *found]]

    def label(self, taken: Sequence[str]) -> list[str]:
        free = [column for column in self.all.values() if column.name not in taken]
        flags = [column for column in free if column.is_flag and not names.is_id(column.name)]
        found = [column for column in free if plain(column.name) in names.LABELS]
        if len(flags) > 1 and not found:
            others = [c for c in free if c.is_categorical and not c.is_flag and c.has_words]
            if not others:
                return [column.name for column in flags]
        found = found or [column for column in free if _ends_in(column, names.LABELS)]
        if len(found) > 1 and len({tuple(names.words(column.name)) for column in found}) == 1:
            return [column.name for column in found]  # tag1, tag2, ...
        found = found or [column for column in free if column.is_categorical]
        if (
            not found
            and len(rest := [c for c in free if not names.is_id(c.name) and c.values]) == 1
        ):
            found = rest
        if len(found) != 1:
            raise self._unclear("label", found, free, joined=False)
        return [found[0].name]

    def are_flags(self, label: Sequence[str]) -> bool:
        """Whether several label columns are one per class, as against each holding a label."""
        columns = [self.all[name] for name in label]
        used = [column for column in columns if column.values]
        if len(columns) == 1 or all(column.is_flag for column in used):
            return len(columns) > 1
        alike = len({tuple(names.words(name)) for name in label}) == 1
        for column in [] if alike else used:
            others = set().union(*(other.distinct for other in used if other is not column))
            shared = column.distinct & others - {"other", "none", "unknown"}
            if others and 3 * len(shared) < min(len(column.distinct), len(others)):
                raise SortalError(
                    "These label columns ask different questions:\n"
                    + "\n".join(column.describe() for column in columns),
                    "one model for each: "
                    + ", then ".join(self._option("--label", [n]) for n in label),
                )
        return False

    def _unclear(
        self, role: str, found: list[Column], free: list[Column], joined: bool
    ) -> SortalError:
        if not free:
            return SortalError(f"{self.source} has no {role} column, only: {listing(self.all)}.")
        fault = "several columns that could be" if found else "no column that is clearly"
        shown = (found or free)[:12]
        suggested = [column.name for column in (found[:3] if found and joined else shown[:1])]
        return SortalError(
            f"{self.source} has {fault} the {role}:\n" + "\n".join(c.describe() for c in shown),
            self._option(f"--{role}", suggested),
        )

    def _option(self, option: str, columns: Sequence[str]) -> str:
        def short(name: str) -> str:
            unnamed = re.fullmatch(r"column_\d+", name)
            return str(list(self.all).index(name) + 1) if unnamed else shlex.quote(name)

        return " ".join(f"{option} {short(name)}" for name in columns)


def _ends_in(column: Column, known: set[str]) -> bool:
    return bool(known.intersection(names.words(column.name)[-1:]))


def _is_other(column: Column) -> bool:
    return names.is_id(column.name) or plain(column.name) in names.LABELS
