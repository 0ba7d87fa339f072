"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Collection
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from sortal import limits
from sortal.data.formats import header, records
from sortal.data.labels import plain
from sortal.data.source import Source, check_unpacked, damaged
from sortal.data.table import Table, batched, cell_text
from sortal.errors import SortalError, listing

SAMPLE_ROWS = 200


def read(source: Source, expected: Collection[str]) -> Table:
    with source.binary() as file:
        try:
            _check_size(source.name, file)
            sheets = _sheets(CalamineWorkbook.from_filelike(file), source)
        except (CalamineError, zipfile.BadZipFile) as error:
            raise damaged(source.name, error) from None

    def header_of(rows: list[list[Any]]) -> header.Header:
        sample = [[cell_text(_value(cell)) or "" for cell in row] for row in rows[:SAMPLE_ROWS]]
        return header.find(sample, expected, source.options.header)

    headers = {name: header_of(rows) for name, rows in sheets.items()}
    used = [name for name, found in headers.items() if found.names]
    likely = [name for name in used if headers[name].known] or used
    if not likely:
        raise SortalError(f"{source.name} is empty.")
    if len(likely) > 1:
        raise SortalError(
            f"{source.name} has several sheets of data: {listing(likely)}.",
            f'--sheet "{likely[0]}"',
        )
    found = headers[likely[0]]
    rows = [
        dict(zip(found.names, map(_value, row), strict=True))
        for row in sheets[likely[0]][found.first_row :]
        if len(row) == 1 or any(cell != "" for cell in row)
    ]
    table = records.table_of(source.name, lambda: batched(rows, lambda _: 0), found.names)
    return header.without_unused_columns(
        Table(table.name, table.head, table.batches, found.present)
    )


def _value(cell: Any) -> Any:
    """Excel has only floats, and shows whole ones as integers."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell


def _sheets(book: CalamineWorkbook, source: Source) -> dict[str, list[list[Any]]]:
    names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if (wanted := source.options.sheet) is not None:
        names = [name for name in book.sheet_names if plain(name) == plain(wanted)]
        if not names and wanted.isdecimal() and int(wanted):
            names = book.sheet_names[int(wanted) - 1 : int(wanted)]
        if not names:
            raise SortalError(
                f'{source.name} has no sheet "{wanted}". '
                f"Its sheets are: {listing(book.sheet_names)}."
            )
    return {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in names
    }


def _check_size(name: str, file: IO[bytes]) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell could take all memory."""
    if zipfile.is_zipfile(file):
        archive = zipfile.ZipFile(file)
        check_unpacked(name, sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            start = archive.open(member).read(4096) if member.startswith("xl/worksheets/") else b""
            if corner := re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', start):
                columns = sum((c - 64) * 26**i for i, c in enumerate(reversed(corner[1])))
                if columns * int(corner[2]) > limits.SHEET_CELLS:
                    raise SortalError(
                        f"{name} has a sheet that reaches cell {corner[1].decode()}"
                        f"{int(corner[2])}, past the limit of {limits.SHEET_CELLS:,} cells."
                    )
    file.seek(0)
