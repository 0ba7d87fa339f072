"""Fitting the few numbers that turn raw scores into honest probabilities.

Targets are smoothed as Platt proposed, so that a handful of easy rows cannot produce certainty.
"""

import numpy as np

LEAST_SCALE = 0.05  # Even useless scores keep their order.


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-60, 60)))


def logit(probabilities: np.ndarray) -> np.ndarray:
    bounded = probabilities.clip(1e-9, 1 - 1e-9)
    return np.log(bounded / (1 - bounded))


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def fit_scale(scores: np.ndarray, right: np.ndarray) -> float:
    """The factor on `scores` whose softmax best predicts the `right` columns."""
    if not len(scores):
        return 1.0
    doubt = 1 / (len(scores) + 2)
    wanted = ((1 - doubt) * scores[np.arange(len(scores)), right] + doubt * scores.mean(1)).mean()
    # The loss is convex, and least where the expected score equals the wanted one.
    low, high = LEAST_SCALE, 200.0
    for _ in range(14):
        scale = (low * high) ** 0.5
        expected = (softmax(scores * np.float32(scale)) * scores).sum(axis=1).mean()
        low, high = (scale, high) if expected < wanted else (low, scale)
    return scale


def fit_logistic(features: np.ndarray, right: np.ndarray, prior: list[float]) -> list[float]:
    """Weights for each row of `features`, held weakly to `prior`. The first stays positive."""
    hits = int(right.sum())
    targets = np.where(right, (hits + 1) / (hits + 2), 1 / (len(right) - hits + 2))
    pull, weights = 0.1, np.zeros(len(prior))

    def loss(weights: np.ndarray) -> float:
        logits = np.einsum("i,ij->j", weights, features)
        fit = (np.logaddexp(0, logits) - targets * logits).sum()
        return fit + pull / 2 * ((weights - prior) ** 2).sum()

    current = loss(weights)
    for _ in range(40):  # Newton's method. einsum avoids BLAS, whose sums vary with its threads.
        chances = sigmoid(np.einsum("i,ij->j", weights, features))
        slope = np.einsum("ij,j->i", features, chances - targets) + pull * (weights - prior)
        curve = np.einsum("ij,kj->ik", features * (chances * (1 - chances)), features)
        step = np.linalg.solve(curve + pull * np.eye(len(prior)), slope)
        while (lower := loss(weights - step)) > current and np.abs(step).max() > 1e-6:
            step /= 2
        weights, current = weights - step, lower
        if np.abs(step).max() < 1e-3:
            break
    return [max(float(weights[0]), LEAST_SCALE), *weights[1:].tolist()]
