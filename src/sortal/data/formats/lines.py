"""One text per line, plain or with fastText's `__label__` words."""

import io
import re
import sys
from collections.abc import Iterator

import polars as pl

from sortal.data.options import ReadOptions
from sortal.data.source import Source, lines, undecodable
from sortal.data.table import Table, batched

LABEL = re.compile(r"(?<!\S)__label__(\S+)[ \t]*")


def _batches(source: Source) -> Iterator[list[str]]:
    with source.text() as text:
        yield from batched((line.rstrip("\r\n") for line in lines(text, source.name)), len)


def _frame(texts: list[str]) -> pl.DataFrame:
    return pl.DataFrame({"text": texts}, {"text": pl.String})


def read_plain(source: Source) -> Table:
    return Table.of(source.name, lambda: map(_frame, _batches(source)), fixed=True)


def read_standard_input(options: ReadOptions) -> Table:
    """Plain lines, streamed, so they can be read only once."""
    name = "standard input"

    def texts() -> Iterator[str]:
        text = io.TextIOWrapper(sys.stdin.buffer, options.codec, "surrogateescape", newline="")
        number = 0
        try:
            for line in lines(text, name):
                if "\0" in line:
                    raise UnicodeError
                line.encode()
                number += 1
                yield line.rstrip("\r\n")
        except UnicodeError:
            raise undecodable(name, number + 1, options) from None

    return Table(name, _frame([]), lambda: map(_frame, batched(texts(), len)), fixed=True)


def read_fasttext(source: Source) -> Table:
    several = any(len(LABEL.findall(line)) > 1 for batch in _batches(source) for line in batch)

    def frame(batch: list[str]) -> pl.DataFrame:
        batch = [line for line in batch if line.strip()]
        labels = pl.Series([LABEL.findall(line) or None for line in batch], dtype=pl.List(str))
        texts = _frame([LABEL.sub("", line).strip() for line in batch])
        return texts.with_columns(label=labels if several else labels.list.first())

    return Table.of(source.name, lambda: map(frame, _batches(source)), fixed=True)
