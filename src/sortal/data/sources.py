"""From what the user names to tables: the one reader behind every command."""

import io
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from sortal.data.formats import delimited, folders, lines, records
from sortal.data.options import ReadOptions
from sortal.data.source import Source, damaged
from sortal.data.table import Table
from sortal.errors import SortalError

_DELIMITED = (".csv", ".tsv", ".tab")
_JSON = (".json", ".jsonl", ".ndjson")
_WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TABLES = (*_DELIMITED, *_JSON, *_WORKBOOK, ".parquet")


@contextmanager
def open_tables(
    paths: Sequence[Path], options: ReadOptions, *, labelled: bool, expected: Collection[str] = ()
) -> Iterator[list[Table]]:
    """`-` is standard input. `expected` names columns that a model was trained on."""
    reader = _Reader(
        options, labelled, [*expected, *options.text, *options.label, *options.candidate]
    )
    with ExitStack() as stack:
        tables = [] if paths else [lines.read_standard_input(options)]
        for path in paths:
            if path.is_dir():
                tables += reader.folder(path)
                continue
            if str(path) != "-" and not path.exists():
                raise SortalError(f"There is no file or folder {path}.")
            name = "standard input" if str(path) == "-" else str(path)
            if str(path) == "-" or not path.is_file():  # A pipe can be read only once.
                copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "piped")
                pipe = (
                    sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
                )
                with copy.open("wb") as file:
                    shutil.copyfileobj(pipe, file)
                path = copy
            tables += reader.file(Source.at(path, options, name))
        yield tables


class _Reader:
    def __init__(self, options: ReadOptions, labelled: bool, expected: list[str]) -> None:
        self.options, self.labelled, self.expected = options, labelled, expected

    def folder(self, root: Path) -> list[Table]:
        members = partial(folders.folder_members, root)
        paths = self._wanted(members)
        if not _are_tables(paths):
            return [folders.read(str(root), members, paths, self.options)]
        sources = [Source.at(root / path, self.options) for path in paths]
        tables = (table for source in sources for table in self.file(source))
        return [table.lighter() if number else table for number, table in enumerate(tables)]

    def _wanted(self, members: folders.Listing) -> list[PurePosixPath]:
        return [member.path for member in members() if folders.wanted(member.path, self.options)]

    def _archive(self, source: Source, members: folders.Listing) -> list[Table]:
        paths = self._wanted(members)
        if not _are_tables(paths):
            return [folders.read(source.name, members, paths, self.options)]

        def unpack(path: PurePosixPath) -> IO[bytes]:
            found = (member.open().read() for member in members() if member.path == path)
            return io.BytesIO(next(found))

        inner = [Source(f"{source.name}/{p}", partial(unpack, p), self.options) for p in paths]
        return [self._table(each) for each in inner]

    def file(self, source: Source) -> list[Table]:
        with source.binary() as file:
            start = file.read(512)
            if start.startswith(b"PK\x03\x04") and not _is_workbook(source, file):
                return self._archive(source, partial(folders.zip_members, source))
        if start[257:262] == b"ustar" or re.search(r"\.(tar(\.\w+)?|tgz)$", source.name.lower()):
            return self._archive(source, partial(folders.tar_members, source))
        return [self._table(source)]

    def _table(self, source: Source) -> Table:
        with source.binary() as file:
            magic = file.read(4)
        if magic == b"PAR1" or source.suffix == ".parquet":
            from sortal.data.formats import parquet

            return parquet.read(source)
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0") or source.suffix == ".xlsx":
            from sortal.data.formats import excel

            return excel.read(source, self.expected)
        with source.text() as text:
            start = text.read(4096).lstrip()
        if start[:100].count("\0") > 1:  # UTF-16 without a byte-order mark is also valid UTF-8.
            raise source.undecodable()
        if source.suffix in _JSON or (source.suffix not in _DELIMITED and _looks_like_json(start)):
            return records.read(source)
        if (lines.LABEL.match(start) and "," not in start.split()[0]) or (
            source.suffix not in _DELIMITED and lines.LABEL.search(start)
        ):
            return lines.read_fasttext(source)
        shape = delimited.shape_of(source, self.expected)
        titled = shape.header.known and shape.dialect.width > 1
        if source.suffix in _DELIMITED or titled or self.labelled or self.options.text:
            return delimited.read(source, shape)
        return lines.read_plain(source)


def _looks_like_json(start: str) -> bool:
    return bool(re.match(r'(\[\s*)?\{\s*"[^"\n]*"\s*:', start))


def _are_tables(paths: list[PurePosixPath]) -> bool:
    """Whether these are data files, as in a Parquet folder or a zipped CSV, and not texts."""
    names = [path.name.lower().removesuffix(".gz") for path in paths]
    together = len({path.parent for path in paths}) == 1
    return bool(names) and all(name.endswith(_TABLES if together else ".parquet") for name in names)


def _is_workbook(source: Source, file: IO[bytes]) -> bool:
    try:
        return bool({"[Content_Types].xml", "mimetype"} & set(zipfile.ZipFile(file).namelist()))
    except zipfile.BadZipFile as error:
        raise damaged(source.name, error) from None
