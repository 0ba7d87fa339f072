"""Small invented data sets."""

import csv
import random
from pathlib import Path

import numpy as np

from sortal.data.dataset import read_examples
from sortal.data.options import ReadOptions
from sortal.data.sources import open_tables

ROOT = Path(__file__).parents[1]
SAVED = ROOT / "tests/saved"
TICKETS = ROOT / "examples/tickets.csv"
TOPICS = {
    "food": "bread cheese soup pasta salad butter onion curry".split(),
    "sport": "goal match league coach tennis score stadium referee".split(),
    "weather": "rain cloud storm frost breeze thunder sunshine fog".split(),
}
FILLER = (
    "the a of today very some about we saw and then later again more people said it was".split()
)


def tickets():
    with TICKETS.open() as file:
        rows = list(csv.DictReader(file))
    return [row["text"] for row in rows], [row["label"] for row in rows]


def sentence(rng, *labels):
    words = rng.choices(FILLER, k=6) + [w for label in labels for w in rng.sample(TOPICS[label], 2)]
    rng.shuffle(words)
    return " ".join(words)


def topics(rows=300, seed=0, weights=None, noise=0.0):
    """`noise` is the share of texts that hold no clue to their label."""
    rng = random.Random(seed)
    labels = rng.choices(list(TOPICS), weights, k=rows)
    return [sentence(rng, *[label][rng.random() < noise :]) for label in labels], labels


def tagged(rows=400, seed=0):
    rng = random.Random(seed)
    chances = {"food": 0.5, "sport": 0.4, "weather": 0.05}
    labels = [[label for label in TOPICS if rng.random() < chances[label]] for _ in range(rows)]
    return [sentence(rng, *own) for own in labels], labels


def table(texts, labels, header=("text", "label")):
    return [header, *zip(texts, labels, strict=True)]


def read(*paths, **options):
    """Each example as (text, label), or with a list of labels where there may be several."""
    options = ReadOptions(**options)
    with open_tables(list(map(Path, paths)), options, labelled=True) as tables:
        examples = read_examples(tables, options).examples
    labels = [[examples.labels[number] for number in row] for row in examples.targets.lists()]
    if examples.task == "one-label":
        labels = [label for (label,) in labels]
    return list(zip(examples.inputs, labels, strict=True))


def drops(explained, score):
    """Mean loss of score from deleting the top two spans, and from two random ones."""
    rng, found = random.Random(0), []
    for each in explained:
        top, whole = sorted(each.spans, key=lambda s: -s.weight)[:2], score(each, each.text)
        for spans in (top, *(rng.sample(each.spans, 2) for _ in range(9))):
            gone = {at for span in spans for at in range(span.start, span.end)}
            rest = "".join(c for at, c in enumerate(each.text) if at not in gone)
            found.append(whole - score(each, rest))
    found = np.reshape(found, (-1, 10))
    return found[:, 0].mean(), found[:, 1:].mean()
