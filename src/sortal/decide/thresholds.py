"""When a label applies, for several labels per text."""

import numpy as np

LEVELS = (0.5, 0.45, 0.4, 0.55, 0.35, 0.6, 0.3, 0.25, 0.2)
RARITY_POWERS = (0.0, 0.1, 0.2, 0.3)


def apply(probabilities: np.ndarray, thresholds: np.ndarray, at_least_one: bool) -> np.ndarray:
    chosen = probabilities >= thresholds
    if at_least_one:
        empty = np.flatnonzero(~chosen.any(axis=1))
        chosen[empty, (probabilities[empty] / thresholds).argmax(axis=1)] = True
    return chosen


def tune(
    probabilities: np.ndarray, truth: np.ndarray, shares: np.ndarray, at_least_one: bool
) -> np.ndarray:
    """A threshold per label, for the best sum of micro-F1 and macro-F1.

    A rare label has too few held-out rows for a threshold of its own. So only two numbers are
    tuned: a common level, and how quickly it falls with rarity.
    """
    support = truth.sum(axis=0)
    if not support.any():
        return np.full(len(shares), LEVELS[0])

    def merit(thresholds: np.ndarray) -> float:
        chosen = apply(probabilities, thresholds, at_least_one)
        hits, both = 2 * (chosen & truth).sum(axis=0), chosen.sum(axis=0) + support
        return hits.sum() / both.sum() + (hits[both > 0] / both[both > 0]).mean()

    rarity = shares / shares.max()
    return max((level * rarity**power for power in RARITY_POWERS for level in LEVELS), key=merit)
