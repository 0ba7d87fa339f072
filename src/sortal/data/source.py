"""A file's bytes, and its text."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Self

from sortal import limits
from sortal.data.options import ReadOptions
from sortal.errors import SortalError


@dataclass(frozen=True)
class Source:
    name: str
    open_raw: Callable[[], IO[bytes]]
    options: ReadOptions

    @classmethod
    def at(cls, path: Path, options: ReadOptions, name: str | None = None) -> Self:
        return cls(name or str(path), lambda: path.open("rb"), options)

    @property
    def suffix(self) -> str:
        _, dot, suffix = self.name.lower().removesuffix(".gz").rpartition(".")
        return dot + suffix if dot else ""

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        with self.open_raw() as file:
            zipped = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            try:
                yield gzip.GzipFile(fileobj=file, mode="rb") if zipped else file  # type: ignore[misc]
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise damaged(self.name, error) from None

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """With line ends as they are in the file."""
        try:
            with self.binary() as file:
                yield io.TextIOWrapper(file, self.options.codec, newline="")
        except UnicodeError:
            raise self.undecodable() from None

    def undecodable(self) -> SortalError:
        number = 1
        with self.binary() as file:
            utf = self.options.codec.startswith("utf-8")
            text = io.TextIOWrapper(
                file, self.options.codec, "surrogateescape" if utf else "replace"
            )
            try:
                for line in lines(text, self.name):
                    if "\0" in line or (not utf and "\ufffd" in line):
                        break
                    line.encode()
                    number += 1
            except UnicodeError:
                pass
        return undecodable(self.name, number, self.options)


def undecodable(name: str, line: int, options: ReadOptions) -> SortalError:
    return SortalError(
        f"{name}, line {line:,}, is not {options.encoding or 'UTF-8'} text.",
        "--encoding cp1252 or latin-1 (Western European), cp932 (Japanese, Shift-JIS), "
        "gb18030 (Chinese) or utf-16 (Excel's Unicode text)",
    )


def damaged(name: str, error: BaseException) -> SortalError:
    return SortalError(f"{name} is damaged or cut short: {error}")


def lines(text: IO[str], name: str) -> Iterator[str]:
    for line in iter(partial(text.readline, limits.LINE_CHARACTERS), ""):
        if len(line) == limits.LINE_CHARACTERS:
            raise SortalError(
                f"{name} has a line past the limit of {limits.LINE_CHARACTERS:,} characters."
            )
        yield line


def check_unpacked(name: str, size: int, files: int = 0) -> None:
    if size > limits.UNPACKED_BYTES or files > limits.ARCHIVE_FILES:
        raise SortalError(
            f"{name} unpacks to more than the limit of {limits.UNPACKED_BYTES:,} bytes "
            f"or {limits.ARCHIVE_FILES:,} files."
        )
