"""Choosing the confidence below which a model says "not sure"."""

import math
from dataclasses import dataclass

import numpy as np

RISK = 0.1  # The chance that the true error among answered rows is above the target after all.


@dataclass(frozen=True)
class Abstention:
    max_error: float
    threshold: float | None  # None: no confidence could be certified, so nothing is answered.
    rows: int  # The certifying rows, of which so many were answered, and so many of those wrong.
    answered: int
    wrong: int

    def answers(self, confidence: np.ndarray) -> np.ndarray:
        return confidence >= (math.inf if self.threshold is None else self.threshold)


def rows_needed(max_error: float) -> int:
    """The fewest answered rows that certify this rate, when none of them is wrong."""
    return math.ceil(math.log(RISK / 2) / math.log1p(-max_error))


def certify(confidence: np.ndarray, right: np.ndarray, max_error: float) -> Abstention:
    """The lowest threshold that passes an exact binomial test.

    Thresholds are tested from strict to lax until one fails, which needs no correction for their
    number (fixed-sequence testing). One early mistake would end such a walk, so there are two,
    from a small and from a large first set, with half of the risk each.
    """
    from scipy.special import bdtr

    order = np.argsort(-confidence, kind="stable")
    ranked, wrong = confidence[order], np.cumsum(~right[order])
    ends = np.flatnonzero(np.r_[ranked[1:] != ranked[:-1], True][: len(ranked)])
    passes = bdtr(wrong[ends], ends + 1, max_error) <= RISK / 2
    least, reached = rows_needed(max_error), -1
    for first in (least, max(least, min(4 * least, len(ranked) // 2))):
        walk = np.flatnonzero(ends + 1 >= first)
        passed = walk[np.logical_and.accumulate(passes[walk])]
        reached = max(reached, ends[passed].max(initial=-1))
    if reached < 0:
        return Abstention(max_error, None, len(ranked), 0, 0)
    answered = int(reached) + 1
    return Abstention(max_error, float(ranked[reached]), len(ranked), answered, int(wrong[reached]))
