"""Start-up, and time and memory as files grow."""

import statistics
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from corpora import DATA, load
from measure import command, header, main, row, timed

import sortal

SCRATCH = tempfile.TemporaryDirectory()
MODEL = Path(SCRATCH.name, "model")


def _news(rows: int) -> Path:
    """Distinct texts, each the halves of two ag_news texts of one class."""
    news = load("ag_news", "train")
    frame = pl.DataFrame({"text": news.texts, "label": news.labels}).sort("label")
    middle = pl.col("text").str.len_chars() // 2
    path = Path(SCRATCH.name, f"{rows}.csv")
    with path.open("wb") as file:
        for seed in range(rows // 50_000):
            rest = pl.col("text").str.slice(middle).shuffle(seed).over("label")
            mixed = frame.with_columns(text=pl.col("text").str.slice(0, middle) + rest)
            chosen = np.random.default_rng(seed).permutation(50_000) % len(frame)
            mixed[chosen].write_csv(file, include_header=not seed)
    return path


def start_up() -> None:
    command("train", DATA / "ag_news/train.csv.gz", "-o", MODEL)
    header("command", "seconds")
    for name, arguments in {"--help": ["--help"], "predict, one text": ["predict", MODEL]}.items():
        row(name, statistics.median(command(*arguments, stdin="Oil rises")[0] for _ in range(5)))


def streaming() -> None:
    command("train", DATA / "ag_news/train.csv.gz", "-o", MODEL)
    header("job", "rows", "seconds", "rows per second", "peak MB")
    texts, model = pl.read_csv(_news(500_000))["text"].to_list(), sortal.load(MODEL)
    seconds, _ = timed(lambda: model.predict(texts), 3)
    row("predict, in memory", f"{len(texts):,}", seconds, len(texts) / seconds, "")
    for rows in (500_000, 5_000_000):
        path = _news(rows)
        jobs = {"predict": ["-o", Path(SCRATCH.name, "out.csv")], "eval": []}
        for job, more in jobs.items():
            seconds, memory, _ = command(job, MODEL, path, *more)
            row(f"{job}, CSV", f"{rows:,}", seconds, rows / seconds, memory)


def training() -> None:
    header("job", "rows", "seconds", "peak MB")
    for rows in (100_000, 1_000_000):
        row("train, CSV", f"{rows:,}", *command("train", _news(rows), "-o", MODEL)[:2])


if __name__ == "__main__":
    main(start_up, streaming, training)
