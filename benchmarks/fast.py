"""The default model's accuracy, and its speed beside fastText and scikit-learn."""

import json
import tempfile
from pathlib import Path

import peers
from corpora import load
from measure import THREADS, accuracy, command, header, main, megabytes, row, timed

import sortal

SETS = ["ag_news", "imdb", "livedoor", "thucnews", "sib200", "banking77", "reuters52"]


def commands() -> None:
    """`train`, `eval` and `predict` from files, start-up included."""
    header("set", "accuracy", "macro-F1", "ECE", "train s", "train MB", "model MB", "predict s")
    for name in SETS:
        with tempfile.TemporaryDirectory() as scratch:
            train, test, model = (Path(scratch, each) for each in ("a.csv", "b.csv", "model"))
            load(name, "train").write(train)
            load(name, "test").write(test)
            seconds, memory, _ = command("train", train, "-o", model)
            scores = json.loads(command("eval", model, test, "--json")[2])
            predicting = command("predict", model, test, "-o", Path(scratch, "out.csv"))[0]
            quality = 100 * scores["accuracy"], 100 * scores["macro_f1"]
            error = f"{scores['calibration_error']:.3f}"
            row(name, *quality, error, seconds, memory, megabytes(model), predicting)


def speed() -> None:
    """From raw strings in memory."""
    header("set", "tool", "accuracy", "train s", "× sortal", "predict s", "× sortal")
    for name in SETS[:3]:
        _race(name)


def _race(name: str) -> None:
    train, test = load(name, "train"), load(name, "test")
    model = sortal.Classifier(threads=THREADS)
    model.fit(train.texts[::20], train.labels[::20]).predict(test.texts[:9])  # Loads the kernels.
    fitting, _ = timed(lambda: model.fit(train.texts, train.labels), 5)
    predicting, predicted = timed(lambda: model.predict(test.texts), 5)

    def report(tool: str, labels: list, fit: float, predict: float) -> None:
        score = accuracy(test.labels, labels)
        row(name, tool, score, fit, fit / fitting, predict, predict / predicting)

    report("sortal", predicted, fitting, predicting)
    prepare_train, lines = timed(lambda: peers.prepare(name, train.texts))
    prepare_test, test_lines = timed(lambda: peers.prepare(name, test.texts), 3)

    def fasttext(tool: str, recipe: dict, repeats: int) -> None:
        fit, peer = timed(lambda: peers.train_fasttext(lines, train.labels, **recipe), repeats)
        predict, labels = timed(lambda: peers.predict_fasttext(peer, test_lines), repeats)
        report(tool, labels, fit + prepare_train, predict + prepare_test)
        report(f"{tool}, text already prepared", labels, fit, predict)

    fasttext("fastText quick", peers.QUICK, 3)
    fasttext("fastText accurate", peers.ACCURATE, 1)
    fit, peer = timed(lambda: peers.tfidf(name).fit(train.texts, train.labels))
    predict, labels = timed(lambda: peer.predict(test.texts))
    report("scikit-learn", labels, fit, predict)


if __name__ == "__main__":
    main(commands, speed)
