"""One text per file, in a folder per class: on disk, or in a zip or tar archive."""

import io
import logging
import lzma
import mimetypes
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import polars as pl

from sortal import limits
from sortal.data.options import ReadOptions
from sortal.data.source import Source, check_unpacked, damaged, undecodable
from sortal.data.table import Table, batched
from sortal.errors import SortalError, count, listing

log = logging.getLogger(__name__)

_HOUSEKEEPING = re.compile(
    r"(readme|licen[cs]e|copying|changes|changelog|notice)(\.\w+)?|thumbs\.db|desktop\.ini|_success"
    r"|.*~|~\$.*",
    re.IGNORECASE,
)
_SPLITS = {"train", "training", "test", "testing", "valid", "validation", "val", "dev"}
_MEDIA = ("image/", "audio/", "video/", "application/pdf", "application/zip", "application/vnd.")


@dataclass(frozen=True)
class Member:
    path: PurePosixPath
    size: int
    open: Callable[[], IO[bytes]]


# Lists the files. In an archive, each can be opened only until the next one is drawn.
Listing = Callable[[], Iterator[Member]]


def folder_members(root: Path) -> Iterator[Member]:
    def fail(error: OSError) -> None:
        raise error

    visited = set()
    for folder, subfolders, files in os.walk(root, onerror=fail, followlinks=True):
        if (real := Path(folder).resolve()) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        inside = PurePosixPath(Path(folder).relative_to(root).as_posix())
        for name in sorted(files):
            if (path := Path(folder, name)).is_file():
                yield Member(inside / name, path.stat().st_size, partial(io.FileIO, path))


@contextmanager
def _unpacking(source: Source) -> Iterator[IO[bytes]]:
    try:
        with source.open_raw() as file:
            yield file
    except UnicodeDecodeError:
        raise SortalError(
            f"{source.name} has file names that are not UTF-8.", "--encoding"
        ) from None
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise damaged(source.name, error) from None


def zip_members(source: Source) -> Iterator[Member]:
    with _unpacking(source) as file:
        wide = source.options.codec.startswith(("utf-16", "utf-32"))
        archive = zipfile.ZipFile(file, metadata_encoding="utf-8" if wide else source.options.codec)
        entries = archive.infolist()
        check_unpacked(source.name, sum(entry.file_size for entry in entries), len(entries))
        if any(entry.flag_bits & 1 for entry in entries):
            raise SortalError(f"{source.name} is protected by a password.", "unpack it first")
        for entry in entries:
            if not entry.is_dir():
                path = PurePosixPath(entry.filename.replace("\\", "/"))
                yield Member(path, entry.file_size, partial(archive.open, entry))


def tar_members(source: Source) -> Iterator[Member]:
    with _unpacking(source) as file, tarfile.open(fileobj=file, errors="replace") as archive:
        size = 0
        for number, entry in enumerate(archive, 1):
            check_unpacked(source.name, size := size + entry.size, number)
            if entry.isfile() or entry.islnk():
                opener: Callable = partial(archive.extractfile, entry)
                yield Member(PurePosixPath(entry.name), entry.size, opener)


def wanted(path: PurePosixPath, options: ReadOptions) -> bool:
    if any(part[0] == "." or part == "__MACOSX" for part in path.parts):
        return False
    patterns = [pattern.strip("/") for pattern in options.exclude]
    excluded = any(fnmatchcase(f"/{path}/", f"*/{pattern}/*") for pattern in patterns)
    return not excluded and not _HOUSEKEEPING.fullmatch(path.name)


def read(name: str, members: Listing, paths: list[PurePosixPath], options: ReadOptions) -> Table:
    """`paths` are those of the wanted members."""
    depth = _class_depth(name, paths)
    labelled = any(len(path.parts) > depth + 1 for path in paths)
    chosen = {
        path
        for path in paths
        if len(path.parts) > depth + labelled
        and not (mimetypes.guess_type(path.name)[0] or "").startswith(_MEDIA)
    }
    if not chosen:
        raise SortalError(f"{name} holds no text files.")
    if others := [path for path in paths if path not in chosen]:
        log.info(
            "Passed over %s, not text or in no class's folder: %s.",
            count(len(others), "file"),
            listing(others, 3),
        )
    schema = dict.fromkeys(["file", "text", "label"][: 2 + labelled], pl.String)

    def rows() -> Iterator[tuple[str, ...]]:
        for member in members():
            if member.path in chosen:
                text = _text(f"{name}/{member.path}", member, options)
                yield (str(member.path), text, member.path.parts[depth])[: len(schema)]

    def batches() -> Iterator[pl.DataFrame]:
        for batch in batched(rows(), lambda row: len(row[1])):
            yield pl.DataFrame(batch, schema, orient="row")

    return Table.of(name, batches, fixed=True)


def _class_depth(name: str, paths: list[PurePosixPath]) -> int:
    """How many wrapping folders stand above the classes."""
    depth = 0
    while True:
        folders = {path.parts[depth] for path in paths if len(path.parts) > depth + 1}
        if not any(len(path.parts) > depth + 2 for path in paths):
            return depth
        if len(splits := sorted(f for f in folders if f.lower() in _SPLITS)) > 1:
            raise SortalError(
                f"{name} is already split into {listing(splits)}, which are not classes.",
                f"name one of those folders, or --exclude {splits[0]}",
            )
        if len(folders) > 1:
            return depth
        depth += 1


def _text(name: str, member: Member, options: ReadOptions) -> str:
    if member.size > limits.TEXT_BYTES:
        raise SortalError(
            f"{name} has {member.size:,} bytes; the limit for a text is {limits.TEXT_BYTES:,}."
        )
    try:
        with member.open() as file:
            text = file.read().decode(options.codec)
    except UnicodeDecodeError as error:
        raise undecodable(name, error.object.count(b"\n", 0, error.start) + 1, options) from None
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        EOFError,
        zlib.error,
        NotImplementedError,
    ) as error:
        raise damaged(name, error) from None
    if "\0" in text:
        raise undecodable(name, 1, options)
    return "".join(io.StringIO(text, newline=None).readlines()[options.skip_lines or 0 :])
