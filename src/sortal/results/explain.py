"""Which words speak for and against a prediction."""

import html
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from sortal.data import markup
from sortal.data.examples import Label, Task
from sortal.data.questions import Question, Questions
from sortal.data.texts import Texts
from sortal.models.base import Attention, Model

MOST_DELETIONS = 40  # Longer texts are probed a phrase at a time.


@dataclass(frozen=True)
class Span:
    """`text[start:end]`, in the user's own text. A positive weight speaks for the label."""

    start: int
    end: int
    weight: float


@dataclass(frozen=True)
class Explanation:
    text: str  # For a question, its best candidate.
    prediction: Label | list[Label] | None
    confidence: float | None
    label: Label | None  # The one that the spans speak for or against: the likeliest.
    spans: list[Span] = field(default_factory=list)
    question: str | None = None
    attention: Attention | None = None

    def pieces(self) -> list[tuple[str, float]]:
        """All of the text in order, each part with its weight on a scale of -1 to 1."""
        most = max((abs(span.weight) for span in self.spans), default=0) or 1
        weights = {span.start: span.weight / most for span in self.spans}
        cuts = sorted({0, len(self.text), *weights, *(span.end for span in self.spans)})
        return [(self.text[start:end], weights.get(start, 0)) for start, end in pairwise(cuts)]

    def _repr_html_(self) -> str:
        def marked(text: str, weight: float) -> str:
            colour = "0,114,178" if weight > 0 else "213,94,0"
            style = f"background:rgba({colour},{0.55 * abs(weight):.2f})"
            return f'<span style="{style}">{html.escape(text)}</span>'

        title = html.escape(f"{self.prediction} ({self.confidence or 0:.2f})")
        body = "".join(marked(*piece) for piece in self.pieces())
        return f'<b>{title}</b><p dir="auto" style="white-space:pre-wrap">{body}</p>'


def leads(task: Task, labels: int, chosen: list[int]) -> np.ndarray:
    """A column per chosen label, that gives its score; with one label, above the others' mean."""
    own = np.equal.outer(np.arange(labels), chosen)
    return np.where(own, 1, -1 / (labels - 1) if task is Task.ONE else 0).astype(np.float32)


def spans_of(
    model: Model, lead: np.ndarray, text: str, threads: int, question: Question | None = None
) -> list[Span]:
    """Each word's part in `lead`, which is one column of `leads`."""
    written = text.encode(errors="replace")
    clean, starts, ends = markup.strip_with_origins(written)
    texts = Texts.of([clean.decode()])
    bounds, weights = model.attribute(texts, lead) or _by_probing(
        model, lead, texts, threads, question
    )
    # A byte's character is the number of leading bytes before it.
    characters = np.r_[0, np.cumsum(np.frombuffer(written, np.uint8) & 0xC0 != 0x80)]
    spans: list[Span] = []
    for (first, beyond), weight in zip(bounds, weights[:, 0].tolist(), strict=True):
        start, end = int(characters[starts[first]]), int(characters[ends[max(beyond - 1, first)]])
        end = max(end, start + 1)
        if spans and start < spans[-1].end:  # Such as the parts of "½".
            last = spans.pop()
            start, end, weight = last.start, max(end, last.end), weight + last.weight
        spans.append(Span(start, end, weight))
    return spans


def _by_probing(
    model: Model, lead: np.ndarray, texts: Texts, threads: int, question: Question | None
) -> tuple[np.ndarray, np.ndarray]:
    """What each word, or run of words, takes from the scores by its absence, and gives alone.

    Absence alone misses a word whose point another word repeats.
    """
    from sortal.kernels import ngrams

    whole, words = texts.data.tobytes(), ngrams.read(texts.data, range(0)).spans
    runs = np.array_split(words, min(len(words), MOST_DELETIONS)) if len(words) else []
    bounds = np.array([(run[0, 0], run[-1, 1]) for run in runs], np.int64).reshape(-1, 2)
    variants = [whole, *(whole[:start] + whole[end:] for start, end in bounds)]
    variants += [whole[start:end] for start, end in bounds]
    inputs: Any = Texts.of(map(bytes.decode, variants))
    if question:
        inputs = Questions.of([replace(question, candidates=[text]) for text in inputs])
    scores = model.score(inputs, threads).astype(np.float64) @ lead
    absent, alone = np.split(scores[1:], 2)
    known = alone[~np.isnan(alone[:, 0])]
    effects = [scores[0] - absent] + ([alone - np.median(known, axis=0)] if len(known) > 2 else [])
    return bounds, np.nan_to_num(effects).mean(axis=0)
