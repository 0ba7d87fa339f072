"""Several labels, rare labels, many labels, abstention and the bag model."""

import json
import tempfile
from pathlib import Path

import numpy as np
import peers
import polars as pl
from corpora import load
from measure import THREADS, accuracy, command, header, main, megabytes, row, timed
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import sortal


def several() -> None:
    train, test = load("reuters90", "train"), load("reuters90", "test")
    matrix = MultiLabelBinarizer().fit(train.labels)
    header("reuters90", "micro-F1", "macro-F1", "train s")

    def report(tool: str, chosen: np.ndarray, seconds: float) -> None:
        truth = matrix.transform(test.labels)
        row(tool, *(100 * f1_score(truth, chosen, average=a) for a in ("micro", "macro")), seconds)

    sortal.Classifier().fit(train.texts[:99], train.labels[:99])  # Loads the kernels.
    seconds, model = timed(lambda: sortal.Classifier().fit(train.texts, train.labels))
    report("sortal", matrix.transform(model.predict(test.texts)), seconds)
    peer = peers.tfidf("reuters90", OneVsRestClassifier(LinearSVC()), longest=1)
    seconds, _ = timed(lambda: peer.fit(train.texts, matrix.transform(train.labels)))
    scores = peer.decision_function(test.texts)
    report("TF-IDF + LinearSVC", scores > 0, seconds)
    lenient = (scores > -0.3) | (scores == scores.max(axis=1, keepdims=True))
    report("the same, threshold -0.3 and at least one label", lenient, seconds)
    seconds, peer = timed(
        lambda: peers.train_fasttext(
            peers.prepare("reuters90", train.texts), train.labels, loss="ova", **peers.ACCURATE
        )
    )
    found = peer.predict(peers.prepare("reuters90", test.texts), k=-1, threshold=0.5)[0]
    lists = [[label.removeprefix("__label__") for label in labels] for labels in found]
    report("fastText ova", matrix.transform(lists), seconds)


def many() -> None:
    """No set here has 1,000 labels, so each label is given 30 words to mix into real text."""
    random = np.random.default_rng(0)
    words = np.array(" ".join(load("ag_news", "train").texts).split())
    topical = random.choice(np.unique(words), (1_000, 30))
    labels = random.integers(1_000, size=205_000)
    texts = [
        " ".join([*words[at : at + 10], *topical[label, random.integers(30, size=2)]])
        for label, at in zip(
            labels, random.integers(len(words) - 10, size=len(labels)), strict=True
        )
    ]
    frame = pl.DataFrame({"text": texts, "label": labels})
    header("labels", "rows", "train s", "train MB", "model MB", "accuracy")
    with tempfile.TemporaryDirectory() as scratch:
        train, test, model = (Path(scratch, each) for each in ("a.csv", "b.csv", "model"))
        frame.head(200_000).write_csv(train)
        frame.tail(5_000).write_csv(test)
        seconds, memory, _ = command("train", train, "-o", model)
        score = 100 * json.loads(command("eval", model, test, "--json")[2])["accuracy"]
        row("1,000", "200,000", seconds, memory, megabytes(model), score)


def abstention() -> None:
    header("set, with max_error=0.05", "answered %", "error among answered %")
    for name in ("ag_news", "imdb", "banking77"):
        train, test = load(name, "train"), load(name, "test")
        model = sortal.Classifier(max_error=0.05).fit(train.texts, train.labels)
        decided = np.array(model.decide(test.texts))
        answered = np.flatnonzero([label is not None for label in decided])
        error = 100 - accuracy(test.take(answered).labels, decided[answered])
        row(name, 100 * len(answered) / len(decided), error)


def unfamiliar() -> None:
    train, test = load("banking77", "train"), load("banking77", "test")
    left_out = np.random.default_rng(0).choice(sorted(set(train.labels)), 15, replace=False)
    train = train.take(np.flatnonzero(~np.isin(train.labels, left_out)))
    model = sortal.Classifier(max_error=0.02).fit(train.texts, train.labels)
    confidence, known = model.confidence(test.texts), ~np.isin(test.labels, left_out)
    answered = np.array([label is not None for label in model.decide(test.texts)])
    header("banking77 intents", "median confidence", "answered % at max_error=0.02")
    for name, rows in (("62 trained on", known), ("15 left out", ~known)):
        row(name, float(np.median(confidence[rows])), 100 * answered[rows].mean())
    print(f"\nAUROC of confidence: {roc_auc_score(known, confidence):.3f}")


def bag() -> None:
    train, test = load("ag_news", "train"), load("ag_news", "test")
    sortal.Classifier("bag").fit(train.texts[:99], train.labels[:99])  # Loads the kernels.
    header("ag_news, 5 epochs", "bag accuracy", "train s", "fastText accuracy", "train s")

    def race(dim: int) -> None:
        model = sortal.Classifier("bag", dim=dim, epochs=5, threads=THREADS)
        ours, _ = timed(lambda: model.fit(train.texts, train.labels), 3)
        theirs, peer = timed(
            lambda: peers.train_fasttext(
                peers.prepare("ag_news", train.texts), train.labels, **{**peers.QUICK, "dim": dim}
            )
        )
        labels = peers.predict_fasttext(peer, peers.prepare("ag_news", test.texts))
        score = accuracy(test.labels, model.predict(test.texts))
        row(f"dim {dim}", score, ours, accuracy(test.labels, labels), theirs)

    for dim in (10, 32, 100):
        race(dim)


if __name__ == "__main__":
    main(several, many, abstention, unfamiliar, bag)
