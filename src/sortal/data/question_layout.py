"""Where a table keeps its questions: in lists, in a column per option, or in a row per pair."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sortal.data import names
from sortal.data.answers import question_of
from sortal.data.columns import NO, YES, Columns
from sortal.data.labels import plain
from sortal.data.options import ReadOptions
from sortal.data.questions import Question
from sortal.data.table import Table, as_text, values_of
from sortal.errors import SortalError, excerpt, listing

log = logging.getLogger(__name__)

_OPTION = re.compile(r"(?:option|choice|answer|candidate|ans|opt|選択肢|选项)(\d+|[a-z])|([a-h])")
_LIST = re.compile(r"\s*[\[{]")
BATCH_QUESTIONS = 500


def _squeezed(name: str) -> str:
    return re.sub(r"[\s_\-.]", "", plain(name))


@dataclass(frozen=True)
class QuestionLayout:
    form: str  # lists, options or pairs
    question: str
    candidates: list[str]
    answer: str | None = None
    context: str | None = None
    identifier: str | None = None  # With pairs: which question a row belongs to.

    @property
    def names(self) -> list[str]:
        return [self.question, *self.candidates]

    def read(
        self, frame: pl.DataFrame, name: str, before: int = 0
    ) -> tuple[list[Question], np.ndarray]:
        """The questions, and which one each row belongs to. `before` rows precede this frame."""

        def cells(column: str | None) -> list[Any]:
            return [None] * len(frame) if column is None else values_of(frame[column])

        texts, contexts = cells(self.question), cells(self.context)
        if self.form == "pairs":
            return self._pairs(frame, texts, contexts, name)
        if self.form == "lists":
            candidates = cells(self.candidates[0])
        else:
            found = [_OPTION.fullmatch(_squeezed(column)) for column in self.candidates]
            keys = [
                column.strip()[-len(key[1] or key[2]) :] if key else column
                for column, key in zip(self.candidates, found, strict=True)
            ]
            options = zip(*map(cells, self.candidates), strict=True)
            candidates = [dict(zip(keys, own, strict=True)) for own in options]
        rows = enumerate(
            zip(texts, candidates, cells(self.answer), contexts, strict=True), before + 1
        )
        return [question_of(*row, f"{name}, record {n:,}") for n, row in rows], np.arange(
            len(frame)
        )

    def _pairs(
        self, frame: pl.DataFrame, texts: list[Any], contexts: list[Any], name: str
    ) -> tuple[list[Question], np.ndarray]:
        def written(column: str | None) -> list[str]:
            return as_text(frame[column]).fill_null("").to_list() if column else [""] * len(frame)

        members: dict[tuple, list[int]] = {}
        for row, key in enumerate(
            zip(*map(written, (self.identifier, self.question, self.context)), strict=True)
        ):
            members.setdefault(key, []).append(row)
        candidates, marks = written(self.candidates[0]), [plain(m) for m in written(self.answer)]
        questions, owners = [], np.empty(len(frame), np.int64)
        for number, rows in enumerate(members.values()):
            where, own = f"{name}, record {rows[0] + 1:,}", [marks[row] for row in rows]
            if odd := set(own) - YES - NO - {""}:
                raise SortalError(
                    f'{where}: "{self.answer}" should be 0 or 1, not "{excerpt(min(odd))}".'
                )
            answers = [at for at, mark in enumerate(own) if mark in YES] if any(own) else None
            given = [candidates[row] for row in rows]
            questions.append(question_of(texts[rows[0]], given, answers, contexts[rows[0]], where))
            owners[rows] = number
        return questions, owners

    def batches(self, table: Table) -> Iterator[tuple[pl.DataFrame, list[Question], np.ndarray]]:
        """A table of pairs is one batch, since a question's rows may lie anywhere in it."""
        before = 0
        for whole in [pl.concat(table.batches())] if self.form == "pairs" else table.batches():
            size = max(len(whole), 1) if self.form == "pairs" else BATCH_QUESTIONS
            for start in range(0, max(len(whole), 1), size):
                frame = whole.slice(start, size)
                yield frame, *self.read(frame, table.name, before)
                before += len(frame)


def _marks(values: list[str]) -> bool:
    """Whether these say right or wrong. A stray cell is then named as a fault."""
    odd = [value for value in values if plain(value) not in YES | NO]
    return bool(values) and len(odd) <= len(values) / 4 and not any(map(str.isdecimal, odd))


def question_layout(
    table: Table,
    options: ReadOptions,
    known: QuestionLayout | None,
    *,
    labelled: bool,
    required: bool,
) -> QuestionLayout | None:
    """None if this table does not hold questions, unless they are `required`."""
    columns = Columns(table.name, table.head)
    required |= bool(options.question or options.candidate)
    by_name = {_squeezed(name): name for name in reversed(table.columns)}

    def find(given: str | None, option: str, before: Any, usual: list[str]) -> str | None:
        if given:
            return columns.named(given, option)
        remembered = columns.match(before) if before else None
        return remembered or next((by_name[name] for name in usual if name in by_name), None)

    question = find(options.question, "--question", known and known.question, names.QUESTIONS)
    candidates = [columns.named(name, "--candidate") for name in options.candidate]
    if not candidates and known and known.form != "options":
        candidates = [name for name in map(columns.match, known.candidates) if name]
    optioned = [name for name in table.columns if _OPTION.fullmatch(_squeezed(name))]
    if known and len(optioned) < 2:
        optioned = [name for name in map(columns.match, known.candidates) if name]
    candidates = (
        candidates
        or [by_name[name] for name in names.CANDIDATE_LISTS if name in by_name][:1]
        or (optioned if len(optioned) > 1 else [])
        or [by_name[name] for name in names.CANDIDATES if name in by_name][:1]
    )
    if question is None or not candidates or (options.text and not required):
        if not required:
            return None
        raise SortalError(
            f"{table.name} has no questions with candidates. "
            f"Its columns are: {listing(table.columns)}.",
            "--question COLUMN and --candidate COLUMN",
        )
    first = columns.all[candidates[0]]
    listed = first.cells.dtype.is_nested() or _squeezed(first.name) in names.CANDIDATE_LISTS
    listed |= bool(first.values) and all(map(_LIST.match, first.values))
    form = "options" if candidates[1:] else "lists" if listed else "pairs"
    usual = [name for name in names.ANSWERS if by_name.get(name) not in candidates]
    answer = find(next(iter(options.label), None), "--label", known and known.answer, usual)
    if form == "pairs" and not required and not (answer and _marks(columns.all[answer].values)):
        return None  # Such as questions and their replies, labelled by topic.
    if labelled and answer is None:
        raise SortalError(f"{table.name} has no column of right answers.", "--label COLUMN")
    usual = [name for name in names.CONTEXTS if by_name.get(name) not in candidates]
    context = find(options.context, "--context", known and known.context, usual)
    identifier = find(None, "", None, ["questionid", "qid", "queryid"]) if form == "pairs" else None
    roles = {"question": question, "context": context, "candidates": listing(candidates)}
    roles["answers"] = answer if labelled else None
    log.info(
        "%s: %s.", table.name, "; ".join(f"{r} from {name}" for r, name in roles.items() if name)
    )
    return QuestionLayout(form, question, candidates, roles["answers"], context, identifier)
