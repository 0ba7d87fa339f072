"""The benchmark sets, as raw strings in memory. They are read from SORTAL_DATA."""

import os
import tarfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

DATA = Path(os.environ.get("SORTAL_DATA", Path(__file__).parents[2] / "shared/data"))


@dataclass(frozen=True)
class Rows:
    texts: list[str]
    labels: list
    groups: list | None = None

    def take(self, rows) -> "Rows":
        return Rows([self.texts[row] for row in rows], [self.labels[row] for row in rows])

    def sample(self, rows: int, skip: int = 0) -> "Rows":
        return self.take(np.random.default_rng(0).permutation(len(self.texts))[skip : skip + rows])

    def write(self, path: Path) -> Path:
        pl.DataFrame({"text": self.texts, "label": self.labels, "group": self.groups}).write_csv(
            path
        )
        return path


@cache
def load(name: str, part: str) -> Rows:
    if name == "livedoor":
        return _livedoor(part)
    frame = pl.read_csv(DATA / name / f"{part}.csv.gz", infer_schema=False)
    labels = frame["label"].str.split("|") if name == "reuters90" else frame["label"]
    groups = frame["sentence"].to_list() if name == "sib200" else None
    return Rows(frame["text"].to_list(), labels.to_list(), groups)


def _livedoor(part: str) -> Rows:
    wanted = set(pl.read_csv(DATA / "livedoor/split.csv").filter(split=part)["path"])
    texts, labels = [], []
    with tarfile.open(DATA / "livedoor/text.tar.gz") as archive:
        for member in archive:
            if member.name in wanted:
                texts.append(archive.extractfile(member).read().decode().split("\n", 2)[2])
                labels.append(member.name.split("/")[1])
    return Rows(texts, labels)


def news(rows: int, folder: str | Path) -> Path:
    """Distinct texts, each the halves of two ag_news texts of one class."""
    real = load("ag_news", "train")
    frame = pl.DataFrame({"text": real.texts, "label": real.labels}).sort("label")
    middle = pl.col("text").str.len_chars() // 2
    path = Path(folder, f"{rows}.csv")
    with path.open("wb") as file:
        for seed in range(rows // 50_000):
            rest = pl.col("text").str.slice(middle).shuffle(seed).over("label")
            mixed = frame.with_columns(text=pl.col("text").str.slice(0, middle) + rest)
            chosen = np.random.default_rng(seed).permutation(50_000) % len(frame)
            mixed[chosen].write_csv(file, include_header=not seed)
    return path
