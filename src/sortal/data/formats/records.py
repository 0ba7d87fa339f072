"""JSON and JSON Lines. Keys may come and go between records, and values may change type."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

import polars as pl

from sortal import limits
from sortal.data import names
from sortal.data.source import Source, lines
from sortal.data.table import Table, batched, column_of, column_type, kind_of, to_json
from sortal.errors import SortalError, excerpt

Record = dict[str, Any]
_decode = json.JSONDecoder(parse_constant=lambda _: None, strict=False).decode
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read(source: Source) -> Table:
    if _is_line_by_line(source):
        return table_of(source.name, lambda: _lines(source))
    with source.text() as text:
        parts = list(
            islice(iter(lambda: text.read(10**6), ""), limits.DOCUMENT_CHARACTERS // 10**6)
        )
        if text.read(1):
            raise SortalError(
                f"{source.name} is past the limit of {limits.DOCUMENT_CHARACTERS:,} characters "
                "for one JSON document.",
                "JSON Lines, which has no such limit",
            )
    records = [
        _record(item, source.name) for item in _items(_parse("".join(parts), source.name, 0))
    ]
    return table_of(source.name, lambda: batched(records, lambda _: 0))


def table_of(
    name: str, batches: Callable[[], Iterator[list[Record]]], columns: Iterable[str] = ()
) -> Table:
    """Read everything once to settle the columns, so that no late key or odd value is lost."""
    kinds: defaultdict[str, set[Any]] = defaultdict(set, {column: set() for column in columns})
    for batch in batches():
        keys = dict.fromkeys(chain.from_iterable(batch))
        if len(kinds | keys) > limits.COLUMNS:
            raise SortalError(f"{name} has more keys than the limit of {limits.COLUMNS:,}.")
        for key in keys:
            kinds[key].update(kind_of(record.get(key)) for record in batch)
    if not kinds:
        raise SortalError(f"{name} is empty.")
    schema = {key: column_type(found) for key, found in kinds.items()}

    def frame(batch: list[Record]) -> pl.DataFrame:
        columns = (
            (key, [record.get(key) for record in batch], kind) for key, kind in schema.items()
        )
        return pl.DataFrame({column[0]: column_of(*column) for column in columns})

    return Table.of(name, lambda: map(frame, batches()))


def _is_line_by_line(source: Source) -> bool:
    """Whether a whole value stands on the first line, and more follows."""
    with source.text() as text:
        start = text.read(limits.LINE_CHARACTERS // 64).lstrip()
    first, rest = [*re.split(r"[\r\n]+", start, maxsplit=1), ""][:2]
    if not rest.strip():
        return source.suffix in (".jsonl", ".ndjson") and not first.startswith("[")
    return first.rstrip()[-1:] in ("}", '"') and not first.startswith("[")


def _lines(source: Source) -> Iterator[list[Record]]:
    with source.text() as text:
        for batch in batched(enumerate(lines(text, source.name)), lambda item: len(item[1])):
            yield [
                _record(_parse(line, source.name, number), f"{source.name}, line {number + 1:,},")
                for number, line in batch
                if not line.isspace()
            ]


def _parse(text: str, name: str, lines_before: int) -> Any:
    try:
        value = _decode(text)
        if text.count("[") + text.count("{") > limits.JSON_DEPTH:
            _check_depth([[value]])
    except json.JSONDecodeError as error:
        line = lines_before + min(error.lineno, text.rstrip().count("\n") + 1)
        raise SortalError(f"{name}, line {line:,}, is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise SortalError(
            f"{name} is nested past the limit of {limits.JSON_DEPTH} levels."
        ) from None
    except ValueError as error:
        raise SortalError(f"{name}, line {lines_before + 1:,}: {excerpt(error, 70)}") from None
    if "\\u" in text and _SURROGATE.search(text):  # Half an emoji, where a text was cut short.
        return _decode(re.sub("[\ud800-\udfff]", "\ufffd", to_json(value)))
    return value


def _check_depth(level: list[Any]) -> None:
    for _ in range(limits.JSON_DEPTH + 1):
        inner = (value.values() if isinstance(value, dict) else value for value in level)
        level = [value for value in chain.from_iterable(inner) if isinstance(value, (dict, list))]
    if level:
        raise RecursionError


def _items(document: Any) -> list[Any]:
    """The records of a list, of a wrapper around one, or of a table stored by column."""
    if isinstance(document, list) and document and _is_lesson(document[0]):
        return [question for lesson in filter(_is_lesson, document) for question in _asked(lesson)]
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if {"columns", "data"} <= document.keys() and isinstance(document["columns"], list):
        return [
            dict(zip(map(str, document["columns"]), row, strict=False)) for row in document["data"]
        ]
    lists = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1 and not isinstance(document.get("text"), str):
        return lists[0]
    if values and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if values and all(isinstance(value, dict) for value in values):
        if any(map(names.is_known, document)):
            return [{key: column.get(row) for key, column in document.items()} for row in values[0]]
        return [{"id": key, **record} for key, record in document.items()]
    return [document]


def _is_lesson(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("questions"), (dict, list))


def _asked(lesson: Record) -> Iterator[Record]:
    """A lesson's questions, as TQA nests them. Those about a diagram cannot be read from text."""
    found = lesson["questions"]
    found = found.get("nonDiagramQuestions", found) if isinstance(found, dict) else found
    for key, item in found.items() if isinstance(found, dict) else enumerate(found):
        if isinstance(item, dict) and item.get("answerChoices"):
            yield {
                "lesson": lesson.get("lessonName"),
                "id": key,
                "question": item.get("beingAsked") or item.get("question"),
                "answerChoices": item["answerChoices"],
                "correctAnswer": item.get("correctAnswer"),
            }


def _record(item: Any, where: str) -> Record:
    if isinstance(item, dict):
        return item
    if isinstance(item, str):
        return {"text": item}
    raise SortalError(
        f"{where} holds {excerpt(to_json(item))} where a record should be.",
        '{"text": "...", "label": "..."}',
    )
