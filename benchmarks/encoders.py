"""Fine-tuning: speed beside Trainer and pipeline, and accuracy within a time budget."""

import json
import sys
import tempfile
from pathlib import Path

from corpora import Rows, load
from measure import THREADS, accuracy, command, header, main, megabytes, row, timed

import sortal

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MAX_LENGTH = 256
BUDGETS = {"reuters52": "5m", "livedoor": "7m"}  # climb.py fine-tunes on the other sets.


def _fine_tune(train: Rows, valid: Rows) -> tuple[sortal.Classifier, float]:
    model = sortal.Classifier(encoder=ENCODER, epochs=1, max_length=MAX_LENGTH, threads=THREADS)
    model.fit(train.texts, train.labels, valid=(valid.texts, valid.labels))
    return model, sum(step["seconds"] for step in model.history_)


def speed() -> None:
    """One pass over the same examples. Seconds count the training steps alone, for both tools."""
    import trainer

    header("set", "tool", "examples", "per second", "sortal's lead", "accuracy")
    train, test = load("ag_news", "train").sample(2_400), load("ag_news", "test").sample(2_000)
    valid = load("ag_news", "train").sample(600, skip=2_400)
    model, seconds = _fine_tune(train, valid)
    predicting, labels = timed(lambda: model.predict(test.texts))
    rate = len(train.texts) / seconds
    row("ag_news", "sortal", len(train.texts), rate, 1.0, accuracy(test.labels, labels))
    peer = trainer.train(train, ENCODER, MAX_LENGTH, best=True)
    score = accuracy(test.labels, peer.predict(test.texts))
    row("ag_news", "Trainer, best", 2_400, 2_400 / peer.seconds, peer.seconds / seconds, score)
    padded = trainer.train(train.take(range(320)), ENCODER, MAX_LENGTH, best=False).seconds / 320
    row("ag_news", "Trainer, dynamic padding", 320, 1 / padded, padded * rate, "")
    fewer, shorter = _fine_tune(train.take(range(1_600)), valid)
    score = accuracy(test.labels, fewer.predict(test.texts))
    row("ag_news", "sortal, fewer examples", 1_600, 1_600 / shorter, "", score)

    reviews = load("imdb", "train").sample(128)
    _, ours = _fine_tune(reviews, load("imdb", "train").sample(8, skip=128))
    row("imdb", "sortal", 128, 128 / ours, 1.0, "")
    for tool, best in {"Trainer, best": True, "Trainer, dynamic padding": False}.items():
        theirs = trainer.train(reviews, ENCODER, MAX_LENGTH, best).seconds
        row("imdb", tool, 128, 128 / theirs, theirs / ours, "")

    header("ag_news prediction", "texts per second", "sortal's lead")
    row("sortal", len(test.texts) / predicting, 1.0)
    for size in (1, 4, 16):
        each = timed(lambda size=size: peer.predict(test.texts[:240], size))[0] / 240
        row(f"pipeline, batches of {size}", 1 / each, each * len(test.texts) / predicting)


def budgets() -> None:
    """`train --model transformer --time`, then `eval`. Name sets to run only those."""
    header("set", "encoder", "--time", "took s", "epochs", "int8", "model MB", "rows", "accuracy")
    for name in [name for name in BUDGETS if name in sys.argv] or BUDGETS:
        with tempfile.TemporaryDirectory() as scratch:
            train, test, model = (Path(scratch, each) for each in ("a.csv", "b.csv", "model"))
            load(name, "train").write(train)
            load(name, "test").write(test)
            options = "--model", "transformer", "--time", BUDGETS[name], "--group", "group"
            seconds, _, _ = command("train", train, "-o", model, *options)
            card = json.loads((model / "sortal.json").read_text())
            scores = json.loads(command("eval", model, test, "--json")[2])
            row(
                *(name, card["model"]["encoder"].split("/")[-1], BUDGETS[name], seconds),
                *(card["history"][-1]["epoch"], card["model"]["quantized"], megabytes(model)),
                *(f"{scores['rows']:,}", 100 * scores["accuracy"]),
            )


if __name__ == "__main__":
    main(speed, budgets)
