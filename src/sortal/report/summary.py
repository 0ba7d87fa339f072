"""A report's contents as plain data, so that they can be checked without a browser."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from sortal.data.questions import Question, Questions
from sortal.errors import excerpt
from sortal.models.base import Attention
from sortal.report.gather import EXCERPT, NONE, Case, Gathered
from sortal.results.explain import Explanation

MOST_MATRIX_LABELS, MOST_IN_ORDER = 100, 16
EXAMPLE_BYTES = 1_500_000  # For all cells together.
MOST_SHOWN_CHARACTERS, MOST_CANDIDATES = 1_200, 8
MOST_ATTENDED = 30


@dataclass(frozen=True)
class Matrix:
    labels: list[str]
    counts: list[list[int]]  # A row per true label, and a column per prediction.
    examples: dict[str, list[tuple[float, str]]]  # By "row,column": confidence and text.
    left_out: int


@dataclass(frozen=True)
class Ranked:
    probability: float
    text: str
    right: bool


@dataclass(frozen=True)
class Shown:
    """One prediction, with its words weighed from -1 to 1."""

    truth: str
    prediction: str
    confidence: float
    pieces: list[tuple[str, float]]
    question: str | None = None
    candidates: list[Ranked] | None = None
    attention: Attention | None = None


def matrix(gathered: Gathered, texts: bool) -> Matrix:
    """Of many labels, those with the most mistakes come first, and the last are left out."""
    weights: Counter[int] = Counter()
    for cell, rows in gathered.cells.items():
        weights.update(dict.fromkeys(cell, rows if cell[0] != cell[1] else 0))
    numbers = [number for number, _ in weights.most_common(MOST_MATRIX_LABELS)]
    if len(numbers) <= MOST_IN_ORDER:
        numbers.sort(key=lambda number: (number == NONE, number))
    cells = {
        f"{row},{column}": sorted(gathered.examples[truth, chosen], reverse=True)
        for row, truth in enumerate(numbers)
        for column, chosen in enumerate(numbers)
        if texts and (truth, chosen) in gathered.examples
    }
    for each, length in ((5, EXCERPT), (3, 200), (2, 140), (1, 140), (1, 60), (1, 20)):
        examples = {
            key: [(round(case.priority, 3), excerpt(case.item, length)) for case in own[:each]]
            for key, own in cells.items()
        }
        if len(htmlsafe_json_dumps(examples)) < EXAMPLE_BYTES:
            break
    return Matrix(
        ["(none)" if number == NONE else str(gathered.labels[number]) for number in numbers],
        [[gathered.cells[truth, chosen] for chosen in numbers] for truth in numbers],
        examples,
        len(weights) - len(numbers),
    )


def shown(gathered: Gathered, cases: list[Case], threads: int) -> Iterator[Shown]:
    predictor = gathered.predictor
    for case in sorted(cases, reverse=True):
        found = predictor.explain(case.item, threads)
        if not isinstance(case.item, Question):
            truth, chosen = (
                excerpt(", ".join(str(gathered.labels[n]) for n in own), 300) or "(none)"
                for own in (case.truth, case.chosen)
            )
            yield Shown(truth, chosen, case.priority, _pieces(found))
            continue
        question = case.item
        chances = predictor.predict(Questions.of([question]), threads).probabilities[0]
        order = np.argsort(-chances, kind="stable").tolist()
        listed = (
            order[:MOST_CANDIDATES] + [n for n in order[MOST_CANDIDATES:] if n in case.truth][:2]
        )
        ranked = [
            Ranked(float(chances[n]), excerpt(question.candidates[n], 300), n in case.truth)
            for n in listed
        ]
        asked, attention = excerpt(question.text, 600), found.attention and _cut(found.attention)
        yield Shown("", "", case.priority, _pieces(found), asked, ranked, attention)


def _cut(attention: Attention) -> Attention:
    asked, offered = attention.question_words, attention.candidate_words
    words = ([excerpt(word, 24) for word in own[:MOST_ATTENDED]] for own in (asked, offered))
    weights = [row[:MOST_ATTENDED] for row in attention.weights[:MOST_ATTENDED]]
    return Attention(next(words), next(words), weights)


def _pieces(found: Explanation) -> list[tuple[str, float]]:
    """The part of the text around its strongest word, with faint weights left plain."""
    strongest = max(found.spans, key=lambda span: span.weight, default=None)
    start = max(0, (strongest.start if strongest else 0) - MOST_SHOWN_CHARACTERS // 2)
    start = min(start, max(0, len(found.text) - MOST_SHOWN_CHARACTERS))
    end, done, pieces = start + MOST_SHOWN_CHARACTERS, 0, [("…", 0.0)] * (start > 0)
    for text, weight in found.pieces():
        part = text[max(start - done, 0) : max(end - done, 0)]
        pieces += [(part, round(weight, 1))] * bool(part)
        done += len(text)
    pieces += [("…", 0.0)] * (end < done)
    runs = groupby(pieces, lambda piece: piece[1])
    return [("".join(text for text, _ in run), weight) for weight, run in runs]
