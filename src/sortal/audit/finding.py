"""One thing that is wrong with one example."""

from dataclasses import dataclass
from enum import StrEnum


class Problem(StrEnum):
    WRONG = "wrong label"
    CONFLICT = "conflicting labels"
    SHORTCUT = "shortcut"
    SHARED = "shared between files"
    DUPLICATE = "duplicate"
    NEAR = "near-duplicate"


# Where a problem ranks. A wrong label goes by how unlikely it is instead, from 0.75 up.
SEVERITY = {
    Problem.CONFLICT: 0.95,
    Problem.SHORTCUT: 0.45,
    Problem.SHARED: 0.4,
    Problem.DUPLICATE: 0.2,
    Problem.NEAR: 0.1,
}


@dataclass(frozen=True)
class Finding:
    example: int
    problem: Problem
    severity: float
    detail: str
    suggestion: list[int] | None = None  # Label numbers, or a question's candidates.
    other: int | None = None  # The example that this one repeats.

    @classmethod
    def of(cls, example: int, problem: Problem, detail: str, other: int | None = None) -> "Finding":
        return cls(example, problem, SEVERITY[problem], detail, other=other)
