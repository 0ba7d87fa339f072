"""A sparse linear model: weighing n-grams, learning eight labels at a time, and scoring.

Sparse rows are `starts`, `features` and `values`. Weights are a flat matrix with one row per
feature, so that a single cache line serves every label in a block.
"""

import numpy as np

from sortal.kernels.jit import kernel
from sortal.kernels.lanes import AHEAD, WIDTH, larger, load, prefetch, spread, store, total

DAMPED = np.log(np.arange(256).clip(1)).astype(np.float32) + 1  # The worth of n occurrences.
NEGLIGIBLE_STEP = 1e-3


@kernel
def count_rows(starts: np.ndarray, features: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Add to `out` the number of these rows that hold each feature."""
    for row in rows:
        for feature in features[starts[row] : starts[row + 1]]:
            out[feature] += 1


@kernel
def best_odds(
    starts: np.ndarray,
    features: np.ndarray,
    label_starts: np.ndarray,
    label_rows: np.ndarray,
    shares: np.ndarray,
    frequency: np.ndarray,
    smoothing: float,
    odds: np.ndarray,
) -> None:
    """Raise `odds` to the most that each feature multiplies the odds of any one label."""
    within = np.zeros(len(odds), np.int32)
    touched = np.empty(len(odds) + 1, np.uint32)
    for label in range(len(shares)):
        found = 0
        for row in label_rows[label_starts[label] : label_starts[label + 1]]:
            for feature in features[starts[row] : starts[row + 1]]:
                touched[found] = feature
                found += within[feature] == 0
                within[feature] += 1
        share = shares[label]
        for feature in touched[:found]:
            inside = within[feature] / share + smoothing
            outside = max(frequency[feature] - within[feature], 0) / (1 - share) + smoothing
            odds[feature] = max(odds[feature], inside / outside)
            within[feature] = 0


@kernel
def weigh(
    starts: np.ndarray,
    features: np.ndarray,
    times: np.ndarray,
    scales: np.ndarray,
    values: np.ndarray,
) -> None:
    """Fill `values` with rows of length 1. Unknown features count in the length, then drop out."""
    ahead, last = np.uint64(AHEAD), np.uint64(max(len(features) - 1, 0))
    for row in range(len(starts) - 1):
        squares = np.float32(1e-12)
        for position in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            prefetch(scales, features[min(position + ahead, last)])
            value = DAMPED[times[position]] * scales[features[position]]
            squares += value * value
            values[position] = value * np.float32(features[position] != 0)
        shrink = np.float32(1) / np.sqrt(squares)
        for position in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            values[position] *= shrink


@kernel
def descend(
    starts: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    signs: np.ndarray,
    slack: np.ndarray,
    duals: np.ndarray,
    weights: np.ndarray,
    width: int,
    bias: np.ndarray,
    bias_feature: float,
) -> None:
    """One pass of dual coordinate descent on the squared hinge loss (Hsieh et al., 2008).

    `signs`, `slack` (1 / 2C) and `duals` hold a register per row. Lanes past `width` have sign 0:
    they overlap the next feature's weights, and add nothing to them.
    """
    zero, one, constant = spread(0), spread(1), spread(bias_feature)
    for index, row in enumerate(order):
        coming = order[min(index + 2, len(order) - 1)]  # Rows come in random order.
        for position in range(starts[coming], starts[coming + 1], 16):
            prefetch(features, position)
            prefetch(values, position)
        following = order[min(index + 1, len(order) - 1)]
        for feature in features[starts[following] : starts[following + 1]]:
            prefetch(weights, feature * width)
        prefetch(signs, coming * WIDTH)
        prefetch(slack, coming * WIDTH)
        prefetch(duals, coming * WIDTH)
        begin, end, lanes = np.uint64(starts[row]), np.uint64(starts[row + 1]), row * WIDTH
        score = load(bias, 0)
        for position in range(begin, end):
            score = score + load(weights, features[position] * width) * spread(values[position])
        sign, give, dual = load(signs, lanes), load(slack, lanes), load(duals, lanes)
        gradient = sign * score - one + give * dual
        moved = larger(zero, dual - gradient / (one + constant * constant + give))
        step = (moved - dual) * sign
        if total(larger(step, zero - step)) < NEGLIGIBLE_STEP:
            continue
        store(duals, lanes, moved)
        store(bias, 0, load(bias, 0) + step * constant * constant)
        for position in range(begin, end):
            at = features[position] * width
            store(weights, at, load(weights, at) + step * spread(values[position]))


@kernel
def add_rows(
    starts: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the weighted sum of these rows to `out`."""
    for row in rows:
        for position in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            out[features[position]] += row_weights[row] * values[position]


@kernel
def multiply(
    starts: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    width: int,
    out: np.ndarray,
) -> None:
    """Fill the flat matrix `out` with these rows times `weights`. Both are padded."""
    ahead, last = np.uint64(AHEAD), np.uint64(max(len(features) - 1, 0))
    for index in range(len(rows)):
        begin, end = np.uint64(starts[rows[index]]), np.uint64(starts[rows[index] + 1])
        for first in range(0, width, WIDTH):
            score = spread(0)
            for position in range(begin, end):
                prefetch(weights, features[min(position + ahead, last)] * width)
                lanes = load(weights, features[position] * width + first)
                score = score + lanes * spread(values[position])
            store(out, index * width + first, score)


@kernel
def multiply_sparse(
    starts: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    weight_starts: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to `out` every row times weights that are themselves sparse rows."""
    for row in range(len(out)):
        for position in range(starts[row], starts[row + 1]):
            feature, value = features[position], values[position]
            begin, end = np.uint64(weight_starts[feature]), np.uint64(weight_starts[feature + 1])
            for entry in range(begin, end):
                out[row, labels[entry]] += weights[entry] * value
