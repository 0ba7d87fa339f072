"""How a model did on some rows, and the few scores that sum it up."""

from dataclasses import asdict, dataclass
from typing import Any

from sortal.data.examples import Label, Task
from sortal.errors import count, excerpt
from sortal.results.metrics import Scores
from sortal.results.ranking import RankScores

_MERITS = {
    Task.ONE: {"accuracy": "accuracy", "macro_f1": "macro-F1"},
    Task.SEVERAL: {"micro_f1": "micro-F1", "macro_f1": "macro-F1", "accuracy": "whole list right"},
    Task.QUESTION: {"accuracy": "top-1 accuracy", "map": "MAP", "mrr": "MRR"},
}


@dataclass(frozen=True)
class Evaluation:
    scores: Scores | RankScores
    seen_in_training: int
    unseen: Scores | RankScores | None  # The other rows' scores, where only some were seen.
    unknown_labels: list[Label]
    skipped: int  # Rows with no text or no label.

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        return {"unseen": fields.pop("unseen"), **fields.pop("scores"), **fields}


@dataclass(frozen=True)
class Merit:
    name: str
    value: float
    interval: tuple[float, float] | None
    baseline: float


@dataclass(frozen=True)
class Headline:
    rows: str
    guess: str  # What the baseline is.
    merits: list[Merit]


def headline(
    scores: dict[str, Any], task: Task, intervals: dict[str, tuple[float, float]] | None = None
) -> Headline:
    """`scores` are as a model stores them."""
    baseline = scores["baseline"]
    intervals = {**(intervals or {}), "accuracy": scores["accuracy_interval"]}
    merits = [
        Merit(name, scores[key], intervals.get(key), baseline[key])
        for key, name in _MERITS[task].items()
    ]
    if task is Task.QUESTION:
        rows = f"{scores['ranked']:,} of {count(scores['rows'], 'question')}"
        return Headline(rows, "chance", merits)
    guess = f'always "{excerpt(baseline["label"], 24)}"'
    return Headline(count(scores["rows"], "row"), guess, merits)
