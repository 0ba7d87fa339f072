"""From candidates and answers as people write them to questions and examples."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from sortal.data.examples import Examples, Targets, Task
from sortal.data.labels import plain, usable_rows
from sortal.data.questions import Question, Questions


def _unwrapped(value: Any) -> Any:
    """A list or object that a spreadsheet holds as text, and NumPy's values as Python's."""
    if isinstance(value, str) and re.fullmatch(r"\s*(\[.*\]|\{.*\})\s*", value, re.DOTALL):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
                return parse(value.strip())
    return value.tolist() if hasattr(value, "tolist") else value


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        value = next(
            (value[key] for key in ("processedText", "text", "stem") if key in value), None
        )
    return "" if value is None or value != value else str(value)


def question_of(text: Any, candidates: Any, answer: Any, context: Any, where: str) -> Question:
    """`candidates` are a list, or a mapping from keys. `where` names the record in errors."""
    candidates, keys = _unwrapped(candidates), None
    if isinstance(candidates, Mapping) and isinstance(candidates.get("text"), list):
        candidates, keys = candidates["text"], candidates.get("label")
    elif isinstance(candidates, Mapping):
        given = {key: own for key, own in candidates.items() if _text(own).strip()}
        candidates, keys = list(given.values()), list(given)
    elif isinstance(candidates, str) or not hasattr(candidates, "__iter__"):
        candidates = []
    candidates = list(candidates)
    if candidates and all(isinstance(own, Mapping) and "label" in own for own in candidates):
        keys = keys or [own["label"] for own in candidates]
    keys = list(map(str, keys)) if keys and len(keys) == len(candidates) else None
    question = Question(_text(text), list(map(_text, candidates)), keys, _text(context))
    return replace(question.checked(where), answers=_answers(question, answer, where))


def _answers(question: Question, answer: Any, where: str) -> list[int] | None:
    if isinstance(answer, str) and (found := _find(question, answer)) is not None:
        return [found]
    answer = _unwrapped(answer)
    if not isinstance(answer, (list, tuple, set)):
        if not _text(answer).strip():
            return None
        answer = re.split(r"[,;|]", answer) if isinstance(answer, str) else [answer]
    places = set()
    for each in answer:
        if (found := _find(question, each)) is None:
            raise question.not_among(_text(each), where)
        places.add(found)
    return sorted(places)


def _find(question: Question, answer: Any) -> int | None:
    """By key, else by text, else by position: a number from 0, or a letter."""
    if isinstance(answer, float) and answer.is_integer():
        answer = int(answer)
    written, count = plain(_text(answer)), len(question.candidates)
    keys = [plain(key) for key in question.keys or []]
    for key in (written, written.strip("().")):
        if key in keys:
            return keys.index(key)
    if type(answer) is int and not keys:
        return answer if 0 <= answer < count else None
    texts = [plain(candidate) for candidate in question.candidates]
    if written and written in texts:
        return texts.index(written)
    if keys:  # An answer may also name its column, as in "option_b".
        key = re.sub(r"^(option|choice)[ _]?", "", written)
        return keys.index(key) if key in keys else None
    letter = ord(written) - ord("a") if len(written) == 1 else -1
    place = int(written) if written.isdecimal() else letter
    return place if 0 <= place < count else None


def examples_of_questions(
    questions: Sequence[Question],
    *,
    quiet: bool = False,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Examples:
    """The questions that have a text, a label and some weight."""
    weights = np.ones(len(questions)) if weights is None else weights
    inputs = Questions.of(questions).without_markup()
    rows = usable_rows(inputs.blank(), [question.answers for question in questions], weights, quiet)
    return Examples(
        Task.QUESTION,
        [],
        inputs if len(rows) == len(inputs) else inputs.take(rows),
        Targets.of([questions[row].answers or [] for row in rows]),
        weights[rows],
        rows,
        None if groups is None else groups[rows],
    )
