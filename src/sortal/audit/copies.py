"""Texts that occur again, exactly or nearly, and whether their labels and files agree."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from sortal.audit.finding import SEVERITY, Finding, Problem
from sortal.data.examples import Examples, Task
from sortal.data.texts import Texts
from sortal.kernels import ngrams, sketch

LEAST_SHARED = 0.7  # Of two texts' words and pairs of words together.
BAND = 4  # Texts are compared if this many numbers in a row of their sketches agree.


def copies(examples: Examples, files: np.ndarray, threads: int) -> Iterator[Finding]:
    """`files` numbers each example's source."""
    texts, labels = _comparable(examples)
    _, firsts, family = np.unique(texts.fingerprints(threads), True, True)
    repeated = np.flatnonzero(np.bincount(family)[family] > 1)
    repeated = repeated[np.argsort(family[repeated], kind="stable")]
    for rows in np.split(repeated, np.flatnonzero(np.diff(family[repeated])) + 1):
        yield from _exact(rows.tolist(), labels, files, examples)
    firsts = np.sort(firsts)
    for earlier, later, shared in near_pairs(texts.take(firsts), threads):
        row, other = int(firsts[later]), int(firsts[earlier])
        differs = "" if labels[row] == labels[other] else " Their labels differ."
        problem = Problem.NEAR if files[row] == files[other] else Problem.SHARED
        yield Finding.of(row, problem, f"{shared:.0%} the same as {{other}}.{differs}", other)


def _comparable(examples: Examples) -> tuple[Texts, list[tuple]]:
    """A question goes by its candidates too, in any order, and its answers by their texts."""
    lists = examples.targets.lists()
    if examples.task is not Task.QUESTION:
        return examples.inputs, list(map(tuple, lists))
    texts, answers = [], []
    for question, own in zip(examples.inputs, lists, strict=True):
        texts.append(" ".join([question.context, question.text, *sorted(question.candidates)]))
        answers.append(tuple(sorted(question.candidates[at] for at in own)))
    return Texts.of(texts), answers


def _exact(
    rows: list[int], labels: list[tuple], files: np.ndarray, examples: Examples
) -> Iterator[Finding]:
    votes = Counter(labels[row] for row in rows).most_common(2)
    holders = {labels[row]: row for row in reversed(rows)}
    for row in rows:
        (usual, most), *rivals = votes
        tied = bool(rivals) and rivals[0][1] == most
        if tied or labels[row] != usual:
            other = holders[usual if labels[row] != usual else rivals[0][0]]
            vote = None if tied or examples.task is Task.QUESTION else list(usual)
            detail = "The same text as {other}, with another label."
            yield Finding(row, Problem.CONFLICT, SEVERITY[Problem.CONFLICT], detail, vote, other)
        if files[row] != files[rows[0]]:
            yield Finding.of(row, Problem.SHARED, "Also in another file, as {other}.", rows[0])
        elif row != holders[labels[row]]:
            other = holders[labels[row]]
            yield Finding.of(row, Problem.DUPLICATE, "The same text as {other}.", other)


def near_pairs(texts: Texts, threads: int) -> Iterator[tuple[int, int, float]]:
    """For each text that is much like an earlier one: that one, itself, and the share in common.

    Within a bucket a text meets only its predecessor, so the time stays linear.
    """

    def sketched(chunk: Texts) -> np.ndarray:
        counts = ngrams.count(chunk.data, chunk.offsets, range(0))
        return sketch.sketches(counts.starts, counts.keys)

    sketches = texts.map_chunks(sketched, threads)
    partner, agreement = np.zeros(len(texts), int), np.zeros(len(texts))
    for band in np.hsplit(sketches, sketch.SIZE // BAND):
        buckets = (band * np.array([1, 2**16 + 1, 2**32 + 3, 2**41 + 7], np.uint64)).sum(axis=1)
        order = np.argsort(buckets, kind="stable")
        met = np.flatnonzero(np.diff(buckets[order]) == 0)
        earlier, later = order[met], order[met + 1]
        agreeing = (sketches[earlier] == sketches[later]).mean(axis=1)
        better = agreeing > agreement[later]
        partner[later[better]], agreement[later[better]] = earlier[better], agreeing[better]
    for row in np.flatnonzero(agreement >= LEAST_SHARED - 0.2).tolist():
        one, two = (_keys(texts, at) for at in (partner[row], row))
        if (shared := len(one & two) / max(len(one | two), 1)) >= LEAST_SHARED:
            yield int(partner[row]), row, shared


def _keys(texts: Texts, row: int) -> set[int]:
    keys = ngrams.count(texts.data, texts.offsets[row : row + 2], range(0)).keys
    return set(keys[keys >> 30 != ngrams.PUNCTUATION].tolist())
