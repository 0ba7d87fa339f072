"""A report's contents as plain data, so that they can be checked without a browser."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from sortal.data.questions import Question, Questions
from sortal.data.texts import Texts
from sortal.errors import excerpt
from sortal.models.base import Attention
from sortal.report.gather import EXCERPT, NONE, Case, Gathered
from sortal.results.explain import Explanation

MOST_MATRIX_LABELS = 100
EXAMPLE_BYTES = 1_500_000  # For all cells together.
MOST_SHOWN_CHARACTERS, MOST_CANDIDATES = 1_200, 8
MOST_ATTENDED, MOST_WORDS = 30, 8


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
    """Of too many labels, it keeps those with the most mistakes."""
    weights: Counter[int] = Counter()
    for cell, rows in gathered.cells.items():
        weights.update(dict.fromkeys(cell, rows if cell[0] != cell[1] else 0))
    numbers = sorted(
        (number for number, _ in weights.most_common(MOST_MATRIX_LABELS)),
        key=lambda number: (number == NONE, number),
    )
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


def strongest_words(gathered: Gathered) -> dict[str, list[str]]:
    """Per label, the words of the evaluated texts that add the most to its score."""
    model, labels = gathered.predictor.model.linear, gathered.predictor.labels
    if model is None:
        return {}
    evidence: defaultdict[tuple[int, str], float] = defaultdict(float)
    holders: Counter[str] = Counter()
    for case in gathered.sample:
        text = Texts.of([case.item])
        found = model.attribute(text)
        assert found
        spans, weights = found
        if len(labels) > 1:
            weights = weights - weights.mean(axis=1, keepdims=True)
        words = list(_words(text.data.tobytes(), spans, weights))
        holders.update({word for word, _, _ in words})
        for word, label, weight in words:
            evidence[label, word] += weight
    ranked: defaultdict[int, list[str]] = defaultdict(list)
    for label, word in sorted(evidence, key=lambda key: -evidence[key] / holders[key[1]] ** 0.5):
        own = ranked[label]
        repeats = not word.isascii() and any(word[1:] in w or word[:-1] in w for w in own)
        if holders[word] > 1 and len(own) < MOST_WORDS and not (len(word) <= 3 and repeats):
            own.append(excerpt(word, 30))
    return {str(labels[label]): own for label, own in ranked.items()}


def _words(text: bytes, spans: np.ndarray, weights: np.ndarray) -> Iterator[tuple[str, int, float]]:
    """Each word, the label that it favours, and by how much. Unspaced letters go in threes."""
    tokens = [text[start:end].decode().lower() for start, end in spans.tolist()]
    single = np.array([len(token) <= 2 and token[:1].isalpha() for token in tokens], bool)
    joined = np.r_[single[:-1] & single[1:] & (spans[1:, 0] == spans[:-1, 1]), False, False]
    triples = joined[:-1] & joined[1:]
    totals = weights.copy()
    for at in np.flatnonzero(triples).tolist():
        tokens[at], totals[at] = "".join(tokens[at : at + 3]), weights[at : at + 3].sum(axis=0)
    kept = triples | ~(joined[:-1] | np.roll(joined, 1)[:-1])
    best = zip(
        tokens, kept, totals.argmax(axis=1).tolist(), totals.max(axis=1).tolist(), strict=False
    )
    for token, whole, label, weight in best:
        if whole and weight > 0 and any(map(str.isalnum, token)):
            yield token, label, weight
