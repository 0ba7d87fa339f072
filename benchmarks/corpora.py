"""The benchmark sets, as raw strings in memory. They are read from SORTAL_DATA."""

import os
import tarfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import polars as pl

DATA = Path(os.environ.get("SORTAL_DATA", Path(__file__).parents[2] / "shared/data"))


@dataclass(frozen=True)
class Rows:
    texts: list[str]
    labels: list
    groups: list | None = None

    def take(self, rows) -> "Rows":
        return Rows([self.texts[row] for row in rows], [self.labels[row] for row in rows])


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
