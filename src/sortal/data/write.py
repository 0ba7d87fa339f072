"""Writing tables. Every cell is kept, and a file appears whole or not at all."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from sortal.atomic import whole_file
from sortal.data import formulas
from sortal.data.table import JSON, as_text, cell_text, to_json, values_of
from sortal.errors import SortalError, listing

Frames = Iterator[pl.DataFrame]
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
FLAT = (".csv", ".tsv", ".xlsx")  # Formats with no lists.


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise SortalError(f"The name {path} must end in one of: {listing(_WRITERS)}.")
    check_apart(path, inputs)


def check_apart(path: Path, inputs: Iterable[Path]) -> None:
    if path.is_dir():
        raise SortalError(f"{path} is a folder.")
    for source in inputs:
        if (
            path.exists()
            and source.exists()
            and (path.samefile(source) or source.resolve() in path.resolve().parents)
        ):
            raise SortalError(
                f"{path} is an input, and sortal never overwrites those.", "another -o"
            )


def write_table(path: Path, frames: Iterable[pl.DataFrame]) -> None:
    """`frames` are at least one, all with the same columns."""
    with whole_file(path) as file:
        _WRITERS[path.suffix.lower()](file, iter(frames))


def write_json_lines(file: IO[bytes], frames: Frames) -> None:
    for frame in frames:
        if any(kind in (JSON, pl.Binary) for kind in frame.dtypes):
            rows = zip(*map(values_of, frame.get_columns()), strict=True)
            lines = (to_json(dict(zip(frame.columns, row, strict=True))) + "\n" for row in rows)
            file.write("".join(lines).encode())
        else:
            frame.write_ndjson(file)


def _delimited(separator: str) -> Callable[[IO[bytes], Frames], None]:
    def write(file: IO[bytes], frames: Frames) -> None:
        first = next(frames)
        header = pl.DataFrame([first.columns], first.columns, orient="row")
        file.write("\ufeff".encode())  # Without it, Excel does not read UTF-8.
        for frame in chain([header, first], frames):
            cells = [formulas.escape(as_text(column)) for column in frame.get_columns()]
            # A TSV is often read with no quoting, so a cell with a tab needs it to be plain.
            tabs = separator == "\t" and any(
                c.str.contains("\t", literal=True).any() for c in cells
            )
            pl.DataFrame(cells).write_csv(
                file,
                include_header=False,
                separator=separator,
                quote_style="always" if tabs else "necessary",
            )

    return write


def _parquet(file: IO[bytes], frames: Frames) -> None:
    import pyarrow.parquet as pq

    def arrow(frame: pl.DataFrame) -> Any:
        columns = [as_text(c) if c.dtype == JSON else c for c in frame.get_columns()]
        return pl.DataFrame(columns).to_arrow(compat_level=pl.CompatLevel.oldest())

    first = arrow(next(frames))
    with pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
        for table in chain([first], map(arrow, frames)):
            writer.write_table(table)


def _excel(file: IO[bytes], frames: Frames) -> None:
    import tempfile

    import xlsxwriter

    first = next(frames)
    with tempfile.TemporaryDirectory() as scratch:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": scratch})
        book.use_zip64()
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        patterns = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}
        styles = {kind: book.add_format({"num_format": form}) for kind, form in patterns.items()}

        def rows() -> Iterator[Any]:
            yield first.columns
            for frame in chain([first], frames):
                yield from zip(*map(values_of, frame.get_columns()), strict=True)

        for row, cells in enumerate(rows()):
            if row == EXCEL_ROWS or len(cells) > EXCEL_COLUMNS:
                raise _past_excel(f"{EXCEL_ROWS:,} rows and {EXCEL_COLUMNS:,} columns")
            for column, value in enumerate(cells):
                if isinstance(value, bool):
                    sheet.write_boolean(row, column, value)
                elif isinstance(value, (int, float)) and abs(value) < 1e15:  # Excel's precision.
                    sheet.write_number(row, column, value)
                elif type(value) in styles and _fits_excel(value):
                    sheet.write_datetime(row, column, value, styles[type(value)])
                elif text := cell_text(value):
                    if len(text.encode("utf-16-le")) > 2 * EXCEL_CHARACTERS:
                        raise _past_excel(f"{EXCEL_CHARACTERS:,} characters in a cell (row {row})")
                    if re.fullmatch("<r>.*</r>", text, re.DOTALL):  # Else taken for raw XML.
                        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
                    else:
                        sheet.write_string(row, column, text)
        book.close()


def _fits_excel(moment: date | time) -> bool:
    return getattr(moment, "tzinfo", None) is None and getattr(moment, "year", 1901) > 1900


def _past_excel(limit: str) -> SortalError:
    return SortalError(f"The result is past Excel's limit of {limit}.", "a .csv or .parquet file")


_WRITERS = {
    ".csv": _delimited(","),
    ".tsv": _delimited("\t"),
    ".jsonl": write_json_lines,
    ".parquet": _parquet,
    ".xlsx": _excel,
}
