"""What Ray costs on one machine: the same jobs with and without `--ray local`."""

import json
import tempfile
from pathlib import Path

import polars as pl
from corpora import load, news
from measure import command, header, main, row

SCRATCH = tempfile.TemporaryDirectory()
HERE, MODEL = Path(SCRATCH.name), Path(SCRATCH.name, "model")
WAYS = {"one process": [], "Ray, 2 workers": ["--ray", "local", "--workers", "2"]}


def predicting() -> None:
    command("train", load("ag_news", "train").write(HERE / "a.csv"), "-o", MODEL)
    header("predict, fast, Parquet files of 100,000", "rows", "seconds", "peak MB", "same rows")
    for rows in (200_000, 2_000_000):
        (folder := HERE / str(rows)).mkdir()
        for n, part in enumerate(pl.read_csv(news(rows, HERE)).iter_slices(100_000)):
            part.write_parquet(folder / f"{n:03}.parquet")
        outputs = []
        for way, options in WAYS.items():
            outputs.append(HERE / f"{len(outputs)}.parquet")
            seconds, memory, _ = command("predict", MODEL, folder, "-o", outputs[-1], *options)
            same = pl.read_parquet(outputs[0]).equals(pl.read_parquet(outputs[-1]))
            row(way, f"{rows:,}", seconds, memory, same)


def training() -> None:
    header("train, transformer, 2,400 rows", "seconds", "in steps", "accuracy")
    data = load("ag_news", "train").sample(2_400).write(HERE / "a.csv")
    test = load("ag_news", "test").sample(3_000).write(HERE / "b.csv")
    for way, options in WAYS.items():
        how = "--model", "transformer", "--epochs", "1", *options
        seconds = command("train", data, "-o", MODEL, *how)[0]
        steps = json.loads((MODEL / "sortal.json").read_text())["history"]
        score = json.loads(command("eval", MODEL, test, "--json")[2])["accuracy"]
        row(way, seconds, sum(step["seconds"] for step in steps), 100 * score)


if __name__ == "__main__":
    main(predicting, training)
