"""`split`: stratified train, valid and test files that share no text."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sortal.data.dataset import read_examples
from sortal.data.examples import Examples
from sortal.data.options import ReadOptions
from sortal.data.sources import open_tables
from sortal.data.split import divide
from sortal.data.table import whole
from sortal.data.write import check_apart, write_table
from sortal.errors import SortalError, count
from sortal.threads import cores

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Part:
    path: Path
    examples: Examples


def split(
    paths: Sequence[Path], folder: Path, options: ReadOptions, ratios: str, seed: int
) -> list[Part]:
    shares = _shares(ratios)
    with open_tables(paths, options, labelled=True) as tables:
        dataset = read_examples(tables, options)
        examples, owners = dataset.examples, dataset.owners
        frame = whole(tables)
    examples.check_learnable()
    parts = divide(examples, examples.inputs.fingerprints(cores()), list(shares.values()), seed)
    owner_parts = np.zeros(owners.max() + 1, int)
    owner_parts[examples.rows] = parts
    row_parts = owner_parts[owners]
    if skipped := len(owner_parts) - len(examples):
        log.info("The %s with no text or label will be in the first file.", count(skipped, "row"))
    suffix = Path(paths[0].name.lower().removesuffix(".gz")).suffix
    if suffix not in (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"):
        suffix = ".jsonl" if any(kind.is_nested() for kind in frame.dtypes) else ".csv"
    files = [folder / f"{name}{suffix}" for name in shares]
    for file in files:
        check_apart(file, paths)
    for index, file in enumerate(files):
        write_table(file, [frame.filter(row_parts == index)])
    return [Part(file, examples.take(np.flatnonzero(parts == n))) for n, file in enumerate(files)]


def _shares(ratios: str) -> dict[str, float]:
    try:
        numbers = [float(part) for part in ratios.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) not in (2, 3) or not all(0 <= n < np.inf for n in numbers) or not numbers[0]:
        raise SortalError(f'--ratios must be two or three numbers, not "{ratios}".', "80,10,10")
    names = ["train", "valid", "test"] if len(numbers) == 3 else ["train", "test"]
    return {name: number for name, number in zip(names, numbers, strict=True) if number}
