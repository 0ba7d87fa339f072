"""Where a command's rows go: a file, a table on a terminal, or JSON Lines in a pipe."""

import sys
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from sortal.data import write


class Output:
    def __init__(self, path: Path | None, inputs: list[Path]) -> None:
        if path:
            write.check_destination(path, inputs)
        self.path = path
        self.flat = path.suffix.lower() in write.FLAT if path else sys.stdout.isatty()

    def write(self, frames: Iterable[pl.DataFrame], most_shown: int) -> None:
        if self.path:
            write.write_table(self.path, frames)
        elif sys.stdout.isatty():
            from sortal.cli import show

            show.frames(frames, most_shown)
        else:
            write.write_json_lines(sys.stdout.buffer, iter(frames))
