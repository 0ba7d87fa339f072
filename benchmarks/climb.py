"""`--time` alone: accuracy within a budget, beside Trainer and SetFit given the same time."""

import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from corpora import Rows, load
from measure import THREADS, accuracy, command, header, main, row, timed

import sortal
from sortal.data.texts import Texts

ENCODER, MAX_LENGTH = "sentence-transformers/all-MiniLM-L6-v2", 256
BUDGETS = {"banking77": 180, "banking77-10": 60, "sib200": 300, "ag_news": 900, "imdb": 600}
RACES = {"banking77": 180, "banking77-10": 60, "ag_news": 60}
SCRATCH = tempfile.TemporaryDirectory()


def _rows(name: str) -> tuple[Rows, Rows]:
    name, _, shots = name.partition("-")
    train, seen = load(name, "train"), Counter()
    if shots:
        train = train.sample(len(train.texts))
        places = [seen.update([label]) or seen[label] for label in train.labels]
        train = train.take(np.flatnonzero(np.array(places) <= int(shots)))
    return train, load(name, "test")


def _climb(name: str, budget: int) -> tuple[float, sortal.Classifier]:
    """From the command line, with no converted encoder in the cache."""
    folder = Path(SCRATCH.name, f"{name}-{budget}")
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    data = _rows(name)[0].write(Path(SCRATCH.name, "train.csv"))
    seconds, _, _ = command("train", data, "--group", "group", "--time", str(budget), "-o", folder)
    return seconds, sortal.load(folder).set_params(threads=THREADS)


def _chosen(names: dict[str, int]) -> dict[str, int]:
    return {name: budget for name, budget in names.items() if name in sys.argv} or names


def budgets() -> None:
    """Name sets to run only those. Each kept model is also scored alone, on up to 3,080 rows."""
    header(
        "set",
        "--time",
        "took s",
        "validation",
        "test",
        "kept, each alone",
        "fast answers",
        "texts/s",
        "× pipeline",
    )
    for name, budget in _chosen(BUDGETS).items():
        (seconds, model), test = _climb(name, budget), _rows(name)[1]
        model.predict(test.texts[:200])
        predicting, labels = timed(lambda model=model, test=test: model.predict(test.texts))
        cascade, some = model.predictor_.model, test.sample(3_080) if name == "imdb" else test
        alone = []
        for member in cascade.members:
            scores = member.model.score(Texts.of(some.texts).without_markup(), THREADS)
            best = model.classes_[member.evidence(scores).argmax(axis=1)]
            alone.append(f"{member.model.name} {accuracy(some.labels, best):.1f}")
        rate = len(test.texts) / predicting
        row(
            *(name, budget, seconds, 100 * model.validation_["accuracy"]),
            *(
                f"{accuracy(test.labels, labels):.2f}",
                ", ".join(alone),
                f"{cascade.spared:.0%}",
                rate,
            ),
            rate / _pipeline_rate(test) if name in ("ag_news", "imdb") else "",
        )
        print(json.dumps(list(map(vars, cascade.candidates))), file=sys.stderr)


def _pipeline_rate(test: Rows) -> float:
    import trainer

    peer = trainer.train(test.sample(16), ENCODER, MAX_LENGTH, best=False)
    texts = test.sample(160).texts
    return max(len(texts) / timed(lambda n=n: peer.predict(texts, n))[0] for n in (1, 4, 8))


def peers() -> None:
    """The peers' clocks start once they are loaded. They are scored on up to 3,080 rows."""
    import trainer

    header("set", "seconds", "sortal", "Trainer", "SetFit")
    for name, budget in _chosen(RACES).items():
        train, test = _rows(name)
        test, kept = test.sample(3_080), Path(SCRATCH.name, f"{name}-{budget}")
        ours = sortal.load(kept) if kept.exists() else _climb(name, budget)[1]
        tuned = trainer.train_for(train, ENCODER, MAX_LENGTH, budget).predict(test.texts, 4)
        contrasted = trainer.setfit_for(train, ENCODER, budget).predict(test.texts)
        found = ours.predict(test.texts), tuned, contrasted
        row(name, budget, *(accuracy(test.labels, labels) for labels in found))


if __name__ == "__main__":
    main(budgets, peers)
