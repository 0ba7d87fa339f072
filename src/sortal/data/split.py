"""Dividing examples so that held-out rows say something true about new ones.

Copies of a text, and rows of one group, always stay on one side.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sortal.data.examples import Examples
from sortal.errors import SortalError, count

log = logging.getLogger(__name__)

ENOUGH_HELD = 3_000  # Folds are added until this many rows are validated.
MOST_HELD = 10_000
MOST_FOLDS = 5
CERTIFY_SHARE = 0.2
NEVER = 2.0  # The position of a row that must be trained on.


@dataclass(frozen=True)
class Fold:
    train: np.ndarray
    held: np.ndarray


@dataclass(frozen=True)
class Plan:
    """Which rows do what. `folds` is empty where no row can be spared."""

    folds: list[Fold]
    train: np.ndarray  # Every row that a final model may learn from.
    certify: np.ndarray  # Rows that certify an error rate, and do nothing else.

    @property
    def held(self) -> np.ndarray:
        return np.concatenate([np.empty(0, np.int64), *(fold.held for fold in self.folds)])

    @property
    def first(self) -> Fold:
        """The one fold of a model that is trained only once."""
        return self.folds[0] if self.folds else Fold(self.train, self.train[:0])


def families(fingerprints: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """A number per row, shared by rows that a text or a group links, however indirectly."""
    copies = np.unique(fingerprints, return_inverse=True)[1]
    if groups is None:
        return copies
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes = len(copies) + np.unique(groups, return_inverse=True)[1]
    links = coo_array((np.ones(len(copies), bool), (copies, nodes)), shape=(2 * len(copies),) * 2)
    return np.unique(connected_components(links, directed=False)[1][copies], return_inverse=True)[1]


def positions(examples: Examples, family: np.ndarray, seed: int) -> np.ndarray:
    """A place from 0 to 1 per row, spread evenly within each label, so any range is stratified.

    A family goes by its rarest label. The only family to hold a label is placed at NEVER.
    """
    random = np.random.default_rng(seed)
    sizes, targets = np.bincount(family), examples.targets
    rarity = np.argsort(np.argsort(examples.label_counts(), kind="stable"))
    strata = np.full(len(sizes), len(rarity))
    np.minimum.at(strata, family[targets.rows], rarity[targets.ids])
    order = np.lexsort((random.random(len(sizes)), strata))
    totals = np.bincount(strata, sizes)
    middles = np.empty(len(sizes))
    middles[order] = np.cumsum(sizes[order]) - sizes[order] / 2
    # Without a random phase, small classes would all round the same way.
    phases = random.random(len(totals)) - 0.5 - (np.cumsum(totals) - totals)
    places = (middles + phases[strata]) / totals[strata]
    pairs = np.unique(family[targets.rows] * len(rarity) + targets.ids)
    holders, labels = np.divmod(pairs, len(rarity))
    places[holders[np.bincount(labels)[labels] == 1]] = NEVER
    return places[family]


def _recency(times: np.ndarray) -> np.ndarray:
    """A place from 0 (newest) to 1 per row. Rows of one moment share a place."""
    _, moments, sizes = np.unique(-times, return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        raise SortalError("Every row has the same value in the --newest column.")
    return ((np.cumsum(sizes) - sizes) / len(times))[moments]


def divide(
    examples: Examples, fingerprints: np.ndarray, ratios: Sequence[float], seed: int
) -> np.ndarray:
    """Each row's part, as an index into `ratios`. With times, later parts are newer."""
    family = families(fingerprints, examples.groups)
    if examples.times is None:
        places = positions(examples, family, seed)
    else:
        oldest = np.zeros(family.max() + 1)
        np.maximum.at(oldest, family, _recency(examples.times))
        places = oldest[family]
    cuts = np.cumsum(ratios[:0:-1]) / sum(ratios)
    return len(cuts) - np.searchsorted(cuts, places, "right")


def plan_own(
    examples: Examples, fingerprints: np.ndarray, *, folds: bool, certify: bool, seed: int
) -> Plan:
    """Hold rows out of the training data: in several `folds` if the model is cheap enough."""
    family = families(fingerprints, examples.groups)
    rows = len(examples)
    share = min(0.1 if rows >= 4_000 else 0.2, (MOST_HELD if folds else ENOUGH_HELD / 2) / rows)
    start = min(CERTIFY_SHARE, MOST_HELD / rows) if certify else 0
    if examples.times is None:
        places = positions(examples, family, seed)
        number = min(MOST_FOLDS, math.ceil(ENOUGH_HELD / (share * rows))) if folds else 1
    else:
        places, number = _recency(examples.times), 1

    def apart_from(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(family, chosen)[family] == 0

    train = apart_from(places < start)
    made = []
    for index in range(number):
        held = train & (places >= start + index * share) & (places < start + (index + 1) * share)
        rest = train & apart_from(held)
        if held.any() and rest.any():
            made.append(Fold(np.flatnonzero(rest), np.flatnonzero(held)))
    if not train.any():
        raise SortalError("Every row is linked to the newest ones, so none is left to train on.")
    certifying = _one_of_each(np.flatnonzero(places < start), fingerprints)
    return Plan(made, np.flatnonzero(train), certifying)


def plan_every(examples: Examples, fingerprints: np.ndarray, seed: int) -> Plan:
    """Hold each row out once, except those of a label's only text."""
    places = positions(examples, families(fingerprints, examples.groups), seed)
    parts = np.where(places == NEVER, -1, np.minimum(places * MOST_FOLDS, MOST_FOLDS - 1) // 1)
    folds = [
        Fold(np.flatnonzero(parts != n), np.flatnonzero(parts == n)) for n in range(MOST_FOLDS)
    ]
    usable = [fold for fold in folds if len(fold.train) and len(fold.held)]
    return Plan(usable, np.arange(len(examples)), np.empty(0, np.int64))


def plan_given(own: int, fingerprints: np.ndarray, *, certify: bool) -> Plan:
    """Validate on the rows that follow the first `own`, which the user set aside."""
    train = np.arange(own)
    fresh = ~np.isin(fingerprints[own:], fingerprints[:own])
    if not fresh.any():
        raise SortalError(
            "No validation row has a text that is not also in the training data.",
            "leave out --valid, and sortal holds rows out itself",
        )
    if not fresh.all():
        repeats = count(int((~fresh).sum()), "validation row")
        log.info("Left out %s whose text is also in the training data.", repeats)
    held = own + np.flatnonzero(fresh)
    certifies = (fingerprints[held] % 2 == 1) & certify
    folds = [] if certifies.all() else [Fold(train, held[~certifies])]
    return Plan(folds, train, _one_of_each(held[certifies], fingerprints))


def _one_of_each(rows: np.ndarray, fingerprints: np.ndarray) -> np.ndarray:
    """Copies of a text are not independent evidence of an error rate."""
    return np.sort(rows[np.unique(fingerprints[rows], return_index=True)[1]])
