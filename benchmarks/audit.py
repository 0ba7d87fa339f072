"""Finding flipped labels, beside cleanlab; and the time of an audit and a report as rows grow."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from corpora import Rows, load, news
from measure import command, header, main, row, timed

SCRATCH = tempfile.TemporaryDirectory()
OUT, MODEL = Path(SCRATCH.name, "suspects.csv"), Path(SCRATCH.name, "model")


def flipped() -> None:
    """sortal runs as a command, from file to file. cleanlab starts from strings in memory."""
    from cleanlab.rank import get_label_quality_scores
    from peers import tfidf
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    train, random = load("ag_news", "train"), np.random.default_rng(0)
    names, labels = np.unique(train.labels, return_inverse=True)
    rows = random.choice(len(labels), len(labels) // 20, replace=False)
    labels[rows] = (labels[rows] + random.integers(1, len(names), len(rows))) % len(names)
    data = Rows(train.texts, names[labels].tolist()).write(Path(SCRATCH.name, "flipped.csv"))
    header("tool", "flipped among the top suspects %", "seconds", "× sortal")
    ours = min(command("audit", data, "-o", OUT)[0] for _ in range(2))
    row("sortal", 100 * np.isin(pl.read_csv(OUT)["row"][: len(rows)] - 1, rows).mean(), ours, 1.0)
    for tool, longest in {"cleanlab, words": 1, "cleanlab, words and pairs": 2}.items():

        def suspects(longest: int = longest) -> np.ndarray:
            peer = tfidf("ag_news", LogisticRegression(max_iter=1_000), longest)
            chances = cross_val_predict(peer, train.texts, labels, cv=5, method="predict_proba")
            return np.argsort(get_label_quality_scores(labels, chances))[: len(rows)]

        seconds, found = timed(suspects)
        row(tool, 100 * np.isin(found, rows).mean(), seconds, seconds / ours)


def growth() -> None:
    header("rows", "train s", "audit s", "audit MB", "eval s", "report s", "report MB", "page MB")
    page = Path(SCRATCH.name, "report.html")
    for rows in (50_000, 100_000, 500_000):
        data = news(rows, SCRATCH.name)
        training, auditing = command("train", data, "-o", MODEL), command("audit", data, "-o", OUT)
        plain, report = command("eval", MODEL, data), command("eval", MODEL, data, "--report", page)
        row(
            f"{rows:,}",
            training[0],
            *auditing[:2],
            plain[0],
            *report[:2],
            page.stat().st_size / 1e6,
        )


if __name__ == "__main__":
    main(flipped, growth)
