"""Logistic regression on dense vectors, with a softmax or with a sigmoid per label."""

import time

import numpy as np

# The inverse of the penalty, for centred vectors of mean length 1. Many labels lie close together,
# and need a closer fit.
COST_PER_LABEL, LEAST_COST, MOST_COST = 0.4, 2, 30
MOST_STEPS = 80


def fit(
    vectors: np.ndarray, truth: np.ndarray, weights: np.ndarray, several: bool, deadline: float
) -> tuple[np.ndarray, np.ndarray]:
    """The layer, with a column per label, and the bias. It stops early at `deadline`."""
    from scipy.optimize import OptimizeResult, minimize
    from scipy.special import expit, log_softmax

    (rows, size), labels = vectors.shape, truth.shape[1]
    centre = vectors.mean(axis=0)
    scale = max(float(np.sqrt(((vectors - centre) ** 2).sum() / rows)), 1e-6)
    inputs = (vectors - centre) / np.float32(scale)
    penalty = 1 / (rows * min(max(COST_PER_LABEL * labels, LEAST_COST), MOST_COST))
    # Along the vectors' principal axes, each scaled by its curvature, few steps are needed.
    variances, axes = np.linalg.eigh((inputs.T @ inputs).astype(np.float64) / rows)
    curvature = 0.1 / labels
    stretch = (curvature * np.r_[variances.clip(0), 1] + penalty) ** -0.5
    turned = axes * stretch[:-1]
    inputs = np.c_[inputs @ turned, np.full(rows, stretch[-1])].astype(np.float32)
    penalties = penalty * stretch[:, None] ** 2
    penalties[-1] *= 0.01  # Enough to keep the bias of a label with no rows finite.
    shares = (weights / weights.sum()).astype(np.float32)[:, None]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        layer = flat.reshape(size + 1, labels)
        logits = inputs @ layer.astype(np.float32)
        if several:
            losses, chances = np.logaddexp(0, logits) - truth * logits, expit(logits)
        else:
            logs = log_softmax(logits, axis=1)
            losses, chances = -logs * truth, np.exp(logs)
        slope = inputs.T @ ((chances - truth) * shares) + penalties * layer
        total = (losses * shares).sum(dtype=np.float64) + (penalties * layer**2).sum() / 2
        return total, slope.ravel()

    def in_time(intermediate_result: OptimizeResult) -> None:
        if time.monotonic() > deadline:
            raise StopIteration

    limits = {"maxiter": MOST_STEPS, "ftol": 1e-5}
    start = np.zeros((size + 1) * labels)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", callback=in_time, options=limits)
    solved = found.x.reshape(size + 1, labels)
    layer = turned @ solved[:-1] / scale
    return layer.astype(np.float32), (solved[-1] * stretch[-1] - centre @ layer).astype(np.float32)
