"""Start-up, and time and memory as files grow."""

import statistics
import tempfile
from pathlib import Path

import polars as pl
from corpora import DATA, news
from measure import command, header, main, row, timed

import sortal

SCRATCH = tempfile.TemporaryDirectory()
MODEL = Path(SCRATCH.name, "model")


def start_up() -> None:
    command("train", DATA / "ag_news/train.csv.gz", "-o", MODEL)
    header("command", "seconds")
    for name, arguments in {"--help": ["--help"], "predict, one text": ["predict", MODEL]}.items():
        row(name, statistics.median(command(*arguments, stdin="Oil rises")[0] for _ in range(5)))


def streaming() -> None:
    command("train", DATA / "ag_news/train.csv.gz", "-o", MODEL)
    header("job", "rows", "seconds", "rows per second", "peak MB")
    texts, model = pl.read_csv(news(500_000, SCRATCH.name))["text"].to_list(), sortal.load(MODEL)
    seconds, _ = timed(lambda: model.predict(texts), 3)
    row("predict, in memory", f"{len(texts):,}", seconds, len(texts) / seconds, "")
    for rows in (500_000, 5_000_000):
        path = news(rows, SCRATCH.name)
        jobs = {"predict": ["-o", Path(SCRATCH.name, "out.csv")], "eval": []}
        for job, more in jobs.items():
            seconds, memory, _ = command(job, MODEL, path, *more)
            row(f"{job}, CSV", f"{rows:,}", seconds, rows / seconds, memory)


def training() -> None:
    header("job", "rows", "seconds", "peak MB")
    for rows in (100_000, 1_000_000):
        row("train, CSV", f"{rows:,}", *command("train", news(rows, SCRATCH.name), "-o", MODEL)[:2])


if __name__ == "__main__":
    main(start_up, streaming, training)
