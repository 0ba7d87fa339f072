"""From labels as people write them to numbered ones."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from sortal import limits
from sortal.data.examples import Examples, Label, Targets, Task
from sortal.data.texts import Texts
from sortal.errors import SortalError, count, listing

log = logging.getLogger(__name__)

# What one row says: a label, several, or None where it has not been labelled.
Cell = Label | Sequence[Label] | None


def plain(name: str) -> str:
    """The form in which spellings that differ in case, spacing or width are equal."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).strip("\ufeff\u200b")


def _key(label: Label) -> str:
    """Equal for one label however it is spelled, and whether it came from Python or a file."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return re.sub(r"(?<=[^\W\d])[.。]$", "", plain(str(label)))


class LabelSet:
    """Numbers labels. A label that it has not met before gets the next number."""

    def __init__(self, labels: Iterable[Label]) -> None:
        self.labels = list(labels)
        self._numbers = {_key(label): number for number, label in enumerate(self.labels)}

    @classmethod
    def learn(cls, written: Counter[Label]) -> "LabelSet":
        """Sorted labels, each spelled the commonest way."""
        spellings: defaultdict[str, Counter[Label]] = defaultdict(Counter)
        for label, times in written.items():
            spellings[_key(label)][label.strip() if isinstance(label, str) else label] += times
        _check_count(len(spellings))
        kept = {key: ways.most_common(1)[0][0] for key, ways in spellings.items()}
        chosen = set(kept.values())
        if merged := [f'"{way}" as "{kept[_key(way)]}"' for way in written if way not in chosen]:
            log.info("Labels that are spelled nearly alike count as one: %s.", listing(merged))
        try:
            return cls(sorted(chosen))
        except TypeError:
            raise SortalError("Labels must be all strings or all numbers, not both.") from None

    def number(self, label: Label) -> int:
        number = self._numbers.setdefault(_key(label), len(self.labels))
        if number == len(self.labels):
            self.labels.append(label.strip() if isinstance(label, str) else label)
            _check_count(len(self.labels))
        return number


def _check_count(labels: int) -> None:
    if labels > limits.LABELS:
        raise SortalError(
            f"There are {labels:,} different labels, and the limit is {limits.LABELS:,}.",
            "check that --label names the column of classes, not an id or a text",
        )


def usable_rows(
    blank: np.ndarray, cells: Sequence[Cell], weights: np.ndarray, quiet: bool
) -> np.ndarray:
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise SortalError("Row weights must be numbers, and none may be negative.")
    unlabelled = np.fromiter((cell is None for cell in cells), bool, len(cells)) & ~blank
    reasons = {"a blank text": blank, "no label": unlabelled, "weight 0": weights == 0}
    for reason, skipped in reasons.items():
        if skipped.any() and not quiet:
            log.info("Skipped %s with %s.", count(int(skipped.sum()), "row"), reason)
    return np.flatnonzero(~blank & ~unlabelled & (weights > 0))


def examples_of(
    inputs: Texts,
    cells: Sequence[Cell],
    task: Task,
    *,
    known: LabelSet | None = None,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> Examples:
    """The rows that have a text, a label and some weight. `known` numbers the labels, if given."""
    weights = np.ones(len(cells)) if weights is None else weights
    inputs = inputs.without_markup()
    rows = usable_rows(inputs.blank(), cells, weights, quiet=known is not None)
    kept: list = list(cells) if len(rows) == len(cells) else [cells[row] for row in rows.tolist()]
    written = Counter(kept if task is Task.ONE else chain.from_iterable(kept))
    known = known or LabelSet.learn(written)
    numbers = {label: known.number(label) for label in written}
    if task is Task.ONE:
        ids = np.fromiter(map(numbers.__getitem__, kept), np.int64, len(kept))
        targets = Targets(np.arange(len(kept) + 1), ids)
    else:
        targets = Targets.of([sorted({numbers[label] for label in cell}) for cell in kept])
    return Examples(
        task,
        list(known.labels),
        inputs if len(rows) == len(cells) else inputs.take(rows),
        targets,
        weights[rows],
        rows,
        None if groups is None else groups[rows],
        None if times is None else times[rows],
    )
