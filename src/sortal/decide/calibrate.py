"""Fitting the few numbers that turn raw scores into honest probabilities.

Targets are smoothed as Platt proposed, so that a handful of easy rows cannot produce certainty.
"""

import numpy as np

POWERS = (0.6, 0.7, 0.8, 0.9, 1.0, 1.15, 1.3)
LEAST_SCALE = 0.05  # Even useless scores keep their order.


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-60, 60)))


def logit(probabilities: np.ndarray) -> np.ndarray:
    bounded = probabilities.clip(1e-9, 1 - 1e-9)
    return np.log(bounded / (1 - bounded))


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def bent(scores: np.ndarray, power: float) -> np.ndarray:
    """Each score's gap below its row's best, raised to `power`, as a negative number."""
    return -((scores.max(axis=1, keepdims=True) - scores) ** power)


def fit_softmax(scores: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """The scale and power for `softmax(scale * bent(scores, power))`, which keeps their order.

    Users act on the best label's probability, so both are fitted to whether that was `right`.
    """
    if not len(scores):
        return 1.0, 1.0
    wanted = (right.sum() + 1) / (len(right) + 2)

    def fit(power: float) -> tuple[float, float, float]:
        gaps, low, high = bent(scores, power), LEAST_SCALE, 200.0
        for _ in range(14):  # Until mean confidence equals accuracy.
            scale = (low * high) ** 0.5
            confidence = 1 / np.exp(gaps * np.float32(scale)).sum(axis=1)
            low, high = (scale, high) if confidence.mean() < wanted else (low, scale)
        loss = -np.log(np.where(right, confidence, 1 - confidence).clip(1e-6)).mean()
        return loss, scale, power

    return min(map(fit, POWERS if (~right).sum() >= 50 else [1.0]))[1:]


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
