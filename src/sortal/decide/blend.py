"""Combining models: which to keep, how to weigh them, and which texts need more than the first.

Each model gives calibrated evidence: log-probabilities for one label, and log-odds for several.
A blend is a weighted sum of those. Arrays of evidence have a plane per model, and a held-out row
that a model had no time for is NaN in its plane.
"""

from dataclasses import dataclass, replace

import numpy as np

from sortal.decide.calibrate import logit, sigmoid, softmax

LEAST_GAIN = 0.01  # The share of the loss that a model must remove to be worth keeping.
LEAST_ROWS = 30
# What the first model's answers may cost in accuracy, as counted and as the blend expects. The
# expectation is held lower where there are too few rows to count it, and once enough are spared.
MOST_COST, CAUTIOUS_COST, ROWS_TO_COUNT, ENOUGH_SPARED = 0.002, 0.0005, 2_000, 0.8
FOLDS = 4
MOST_CELLS = 400_000  # Enough to fit a few weights.


def evidence(probabilities: np.ndarray, several: bool) -> np.ndarray:
    return (logit(probabilities) if several else np.log(probabilities.clip(1e-12))).astype("f")


def _chances(logits: np.ndarray, several: bool) -> np.ndarray:
    return sigmoid(logits) if several else softmax(logits)


def _chosen(logits: np.ndarray, several: bool) -> np.ndarray:
    return logits > 0 if several else np.arange(logits.shape[1]) == logits.argmax(axis=1)[:, None]


def _chance_of(chosen: np.ndarray, logits: np.ndarray, several: bool) -> np.ndarray:
    """The probability that each row's labels are exactly those `chosen`."""
    chances = _chances(logits, several)
    return np.where(chosen, chances, 1 - chances if several else 1).prod(axis=1)


@dataclass(frozen=True)
class Blend:
    weights: list[float]
    several: bool
    gate: float | None = None  # From this confidence up, the first model answers alone.

    def sure(self, first: np.ndarray) -> np.ndarray:
        if self.gate is None:
            return np.zeros(len(first), bool)
        return _chance_of(_chosen(first, self.several), first, self.several) >= self.gate

    def mix(self, planes: np.ndarray | list[np.ndarray]) -> np.ndarray:
        parts = [np.float32(w) * plane for w, plane in zip(self.weights, planes, strict=True) if w]
        return np.sum(parts, axis=0)

    def scores(self, planes: np.ndarray) -> np.ndarray:
        return np.where(self.sure(planes[0])[:, None], planes[0], self.mix(planes))


@dataclass(frozen=True)
class Trial:
    """Held-out rows, with every candidate's evidence about them."""

    planes: np.ndarray
    truth: np.ndarray
    several: bool
    slow: list[bool]  # Which models it pays to spare.

    def take(self, rows: np.ndarray) -> "Trial":
        return replace(self, planes=self.planes[:, rows], truth=self.truth[rows])

    def covered(self, weights: list[float]) -> np.ndarray:
        """Which rows have evidence from every model that has a weight."""
        return ~np.isnan(self.planes[np.flatnonzero(weights), :, 0]).any(axis=0)

    def losses(self, blend: Blend) -> np.ndarray:
        return -np.log(_chance_of(self.truth, blend.mix(self.planes), self.several).clip(1e-30))

    def right(self, logits: np.ndarray) -> np.ndarray:
        return (_chosen(logits, self.several) == self.truth).all(axis=1)

    def weighed(self, models: list[int]) -> Blend:
        from scipy.optimize import minimize

        step = max(1, round(self.truth.size / MOST_CELLS))
        planes, truth = self.planes[models, ::step], self.truth[::step]

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits = np.einsum("m,mij->ij", weights, planes)
            fit = -np.log(_chance_of(truth, logits, self.several).clip(1e-300)).sum()
            slope = np.einsum("mij,ij->m", planes, _chances(logits, self.several) - truth)
            excess = weights.sum() - 1  # Calibrated evidence needs little scaling overall.
            return (fit + excess**2) / len(truth), (slope + 2 * excess) / len(truth)

        start, bounds = np.full(len(models), 1 / len(models)), [(1e-3, 3)] * len(models)
        weights = np.zeros(len(self.planes))
        weights[models] = minimize(loss, start, jac=True, bounds=bounds, tol=1e-5).x
        return Blend(weights.tolist(), self.several)

    def stages(self) -> list[Blend]:
        """The best blend after each model that helped, starting from the first alone."""
        found = [Blend([1.0] + [0.0] * (len(self.planes) - 1), self.several)]
        for model in range(1, len(self.planes)):
            kept = [*np.flatnonzero(found[-1].weights).tolist(), model]
            trial = self.take(self.covered([n in kept for n in range(len(self.planes))]))
            if len(trial.truth) >= LEAST_ROWS and trial._helps(found[-1], trial.weighed(kept)):
                found.append(trial._gated(trial._pruned(kept)))
        return found

    def _helps(self, before: Blend, after: Blend) -> bool:
        """Whether the loss falls by more than noise, and accuracy does not."""
        losses = self.losses(before)
        gains = losses - self.losses(after)
        hits = np.diff([self.right(b.mix(self.planes)) * 1 for b in (before, after)], axis=0)
        root = len(gains) ** 0.5
        least = max(gains.std() / root, LEAST_GAIN * losses.mean())
        return gains.mean() > least and hits.mean() >= -hits.std() / root

    def _pruned(self, models: list[int]) -> Blend:
        """Without the earlier models that the last one has made needless."""
        best = self.weighed(models)
        most = self.losses(best).mean() * (1 + LEAST_GAIN)
        for model in models[-2::-1]:
            fewer = self.weighed([n for n in np.flatnonzero(best.weights).tolist() if n != model])
            best = fewer if self.losses(fewer).mean() <= most else best
        return best

    def _gated(self, blend: Blend) -> Blend:
        """With the lowest gate at which the first model's answers cost next to nothing."""
        if not np.dot(blend.weights, self.slow):
            return blend
        first, mixed, several = self.planes[0], blend.mix(self.planes), self.several
        answers = _chosen(first, several)
        confidence = _chance_of(answers, first, several)
        order = np.argsort(-confidence, kind="stable")
        expected = _chance_of(_chosen(mixed, several), mixed, several)
        expected -= _chance_of(answers, mixed, several)
        counted = self.right(mixed) * 1 - self.right(first)
        generous = np.arange(len(order)) < ENOUGH_SPARED * len(order) * (
            len(order) >= ROWS_TO_COUNT
        )
        allowed = np.where(generous, MOST_COST, CAUTIOUS_COST)
        fine = np.cumsum(expected[order]) <= allowed * len(order)
        fine &= np.cumsum(counted[order]) <= MOST_COST * len(order)
        fine &= np.r_[np.diff(confidence[order]) != 0, True]
        return replace(blend, gate=float(confidence[order][fine][-1])) if fine.any() else blend

    def unbiased_scores(self, seed: int) -> np.ndarray:
        """Each row's scores from a blend that was chosen, weighed and gated without that row."""
        scores = self.planes[0].copy()
        folds = np.random.default_rng(seed).permutation(len(scores)) % FOLDS
        for fold in range(FOLDS):
            for blend in self.take(folds != fold).stages()[1:]:
                rows = (folds == fold) & self.covered(blend.weights)
                scores[rows] = blend.scores(self.planes[:, rows])
        return scores
