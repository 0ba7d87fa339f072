"""Averaged vectors and a linear layer, learned by stochastic gradient descent.

Vectors are flat matrices whose rows are `stride` long, a multiple of the register width. The mean
is weighted by each n-gram's `worth`, which is 0 for an unknown one, and repeats are damped.
"""

import numpy as np

from sortal.kernels.jit import kernel
from sortal.kernels.lanes import WIDTH, load, prefetch, spread, store, total
from sortal.kernels.linear import DAMPED
from sortal.kernels.tokens import SCATTER, mix


@kernel
def _forward(
    features: np.ndarray,
    times: np.ndarray,
    worth: np.ndarray,
    vectors: np.ndarray,
    layer: np.ndarray,
    bias: np.ndarray,
    mean: np.ndarray,
    scores: np.ndarray,
) -> float:
    """Fill `mean` and `scores` for one text, and give the share of one occurrence in the mean."""
    stride, occurrences = len(mean), 0.0
    for position, feature in enumerate(features):
        occurrences += DAMPED[times[position]] * worth[feature]
        for lane in range(0, stride, 2 * WIDTH):
            prefetch(vectors, feature * stride + lane)
    share = 1 / max(occurrences, 1e-9)
    for lane in range(0, stride, WIDTH):
        summed = spread(0)
        for position, feature in enumerate(features):
            amount = spread(DAMPED[times[position]] * worth[feature])
            summed = summed + load(vectors, feature * stride + lane) * amount
        store(mean, lane, summed * spread(share))
    for label in range(len(scores)):
        score = spread(0)
        for lane in range(0, stride, WIDTH):
            score = score + load(layer, label * stride + lane) * load(mean, lane)
        scores[label] = total(score) + bias[label]
    return share


@kernel
def score(
    starts: np.ndarray,
    features: np.ndarray,
    times: np.ndarray,
    rows: np.ndarray,
    worth: np.ndarray,
    vectors: np.ndarray,
    layer: np.ndarray,
    bias: np.ndarray,
    out: np.ndarray,
) -> None:
    mean = np.empty(len(layer) // len(bias), np.float32)
    for index, row in enumerate(rows):
        own = slice(starts[row], starts[row + 1])
        _forward(features[own], times[own], worth, vectors, layer, bias, mean, out[index])


@kernel
def _errors(scores: np.ndarray, right: np.ndarray, several: bool) -> float:
    """Turn scores into the loss's gradient, and give the loss."""
    loss = 0.0
    if several:
        for label, value in enumerate(scores):
            loss += max(value, 0) + np.log1p(np.exp(-abs(value)))
            for wanted in right:
                loss -= value * (wanted == label)
            scores[label] = 1 / (1 + np.exp(-value))
        loss /= len(scores)
    else:
        largest, summed = scores[0], 0.0
        for value in scores:
            largest = max(largest, value)
        loss = largest - scores[right[0]]
        for label, value in enumerate(scores):
            scores[label] = np.exp(value - largest)
            summed += scores[label]
        for label in range(len(scores)):
            scores[label] /= summed
        loss += np.log(summed)
    for wanted in right:
        scores[wanted] -= 1
    return loss


@kernel
def descend(
    starts: np.ndarray,
    features: np.ndarray,
    times: np.ndarray,
    order: np.ndarray,
    worth: np.ndarray,
    vectors: np.ndarray,
    layer: np.ndarray,
    bias: np.ndarray,
    label_starts: np.ndarray,
    labels: np.ndarray,
    several: bool,
    rates: np.ndarray,
    dropout: float,
    noise: np.uint64,
) -> tuple[float, float]:
    """Take one step per row of `order`, at its rate (0 only measures). Give loss and accuracy.

    Each step overlooks the share `dropout` of the row's n-grams, as drawn from the seed `noise`.
    """
    stride = len(layer) // len(bias)
    mean, back = np.empty(stride, np.float32), np.empty(stride, np.float32)
    scores = np.empty(len(bias), np.float32)
    longest = 0
    for row in order:
        longest = max(longest, starts[row + 1] - starts[row])
    kept, kept_times = np.empty(longest, np.uint32), np.empty(longest, np.uint8)
    loss, hits = 0.0, 0
    for index, row in enumerate(order):
        right = labels[label_starts[row] : label_starts[row + 1]]
        left = 0
        for position in range(starts[row], starts[row + 1]):
            noise = mix(noise + SCATTER)
            kept[left], kept_times[left] = features[position], times[position]
            left += noise >> np.uint64(40) >= dropout * 2**24
        found, counted = kept[:left], kept_times[:left]
        share = _forward(found, counted, worth, vectors, layer, bias, mean, scores)
        best = 0
        for label in range(len(scores)):
            best = label if scores[label] > scores[best] else best
        for wanted in right:
            hits += wanted == best
        loss += _errors(scores, right, several)
        if rates[index] == 0:
            continue
        back[:] = 0
        for label in range(len(scores)):
            step = -rates[index] * scores[label]
            bias[label] += 0.1 * step
            for lane in range(0, stride, WIDTH):
                weights = load(layer, label * stride + lane)
                store(back, lane, load(back, lane) + weights * spread(step * share))
                store(layer, label * stride + lane, weights + load(mean, lane) * spread(step))
        for position, feature in enumerate(found):
            amount = spread(DAMPED[counted[position]] * worth[feature])
            for lane in range(0, stride, WIDTH):
                at = feature * stride + lane
                store(vectors, at, load(vectors, at) + load(back, lane) * amount)
    return loss / max(len(order), 1), hits / max(len(order), 1)
