"""CSV and TSV, as they are really written.

Blocks that follow the standard to the letter go to Polars. Any other block is read record by
record, where a stray quote is kept as text rather than left to swallow the rows after it.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import polars as pl

from sortal import limits
from sortal.data import formulas
from sortal.data.formats import header
from sortal.data.source import Source, lines
from sortal.data.table import BATCH_BYTES, Table
from sortal.errors import SortalError, excerpt

SEPARATORS = ",\t;|"
SAMPLE_CHARACTERS, SAMPLE_ROWS = 1 << 18, 200
WIDEST_CHECKED = 60  # The pattern for a regular block grows with the number of columns.


@dataclass(frozen=True)
class Dialect:
    separator: str
    width: int = 0  # 0 while it is unknown.
    quoted: bool = True
    spaced: bool = False  # A space follows each separator.

    def records(self, block: list[str], more: Iterator[str]) -> Iterator[tuple[list[str], int]]:
        """The cells and line count of each record. An open quote draws `more` into `block`."""

        def onward(position: int) -> Iterator[str]:
            for index in range(position, len(block)):
                yield block[index]
            for line in more:
                block.append(line)
                yield line

        position = 0
        while position < len(block):
            cells, used = self._split(block[position]), 1
            if self.quoted and '"' in block[position]:
                reader = csv.reader(
                    onward(position),
                    delimiter=self.separator,
                    skipinitialspace=self.spaced,
                    strict=True,
                )
                try:
                    parsed = next(reader)
                    if self._credible(parsed, block[position : position + reader.line_num]):
                        cells, used = parsed, reader.line_num
                except csv.Error:
                    cells = self._loosely(block[position], cells)
            if self.width == 1 < len(cells):  # One column needs no quotes around its commas.
                cells, used = [block[position].rstrip("\r\n")], 1
            yield cells, used
            position += used

    def _split(self, line: str) -> list[str]:
        cells = line.rstrip("\r\n").split(self.separator)
        return [cell.lstrip(" ") for cell in cells] if self.spaced else cells

    def _credible(self, cells: list[str], spanned: list[str]) -> bool:
        """Whether the quotes were quoting, where the lines could also be read without them."""
        if not all(len(self._split(line)) == self.width > 1 for line in spanned):
            return True
        if len(cells) != self.width:
            return False
        fully = self.separator.join('"' + cell.replace('"', '""') + '"' for cell in cells)
        return self.separator != "\t" or len(spanned) == 1 or "".join(spanned).startswith(fully)

    def _loosely(self, line: str, cells: list[str]) -> list[str]:
        """One line whose quoted cells hold bare or backslashed quotes, or have spaces after."""
        ends = f"(?:{re.escape(self.separator)}|$)"
        cell = re.compile(f'"(.*?)" *{ends}|([^{re.escape(self.separator)}]*){ends}')
        if self.separator == "\t" or line.count('"') > 200:
            return cells
        found = cell.findall(line.rstrip("\r\n"))[:-1]
        loose = [re.sub(r'["\\]"', '"', quoted) or bare for quoted, bare in found]
        return loose if len(loose) == (self.width or len(loose)) else cells

    def is_regular(self, block: str) -> bool:
        if self.spaced or not 1 < self.width <= WIDEST_CHECKED or block[0] == "\ufeff":
            return False
        separator = re.escape(self.separator).replace("\\\t", "\t")
        inside = '[^"\t]' if self.separator == "\t" else '[^"]'
        cell = f'(?:"(?:{inside}|"")*"|[^"\r\n{separator}]*)' if self.quoted else "[^\t\r\n]*"
        row = f"{cell}(?:{separator}{cell}){{{self.width - 1}}}"
        return pl.Series([block]).str.contains(rf"\A(?:{row}\r?\n)+\z").item()


@dataclass(frozen=True)
class Shape:
    dialect: Dialect
    header: header.Header
    skipped_lines: int
    agreement: float  # The share of sampled rows that have the header's width.


def shape_of(source: Source, expected: Collection[str]) -> Shape:
    csv.field_size_limit(max(csv.field_size_limit(), limits.TEXT_BYTES + 1))
    with source.text() as text:
        rest, sample, size = lines(text, source.name), [], 0
        for line in islice(rest, 10 * SAMPLE_ROWS):
            sample.append(line)
            if (size := size + len(line)) > SAMPLE_CHARACTERS and len(sample) > 20:
                break
        declared = re.fullmatch(r'"?sep=(.)"?[,;\s]*', sample[0], re.IGNORECASE) if sample else None
        skip = int(bool(declared))
        usual = "\t" if source.suffix in (".tsv", ".tab") else ","
        sample = sample[skip:]

        def shape(dialect: Dialect) -> Shape:
            block = list(sample)
            records = list(islice(dialect.records(block, rest), SAMPLE_ROWS))
            sample[:] = block
            found = header.find([cells for cells, _ in records], expected, source.options.header)
            width = len(found.names)
            rows = [cells for cells, _ in records[found.first_row :] if header.filled(cells)]
            fitting = sum(len(row) >= width and not header.filled(row[width:]) for row in rows)
            top = "".join(block[sum(used for _, used in records[: found.first_row - 1]) :][:1])
            spaced = found.present and 0 < top.count(dialect.separator + " ") == width - 1
            return Shape(
                replace(dialect, width=width, spaced=spaced),
                found,
                skip + sum(used for _, used in records[: found.first_row]),
                fitting / len(rows) if rows else 1,
            )

        def merit(shape: Shape) -> tuple:
            separator, width = shape.dialect.separator, shape.dialect.width
            tabular = width > 1 and (shape.header.known > 0 or shape.agreement >= 0.9)
            # In a file with no header, commas may be prose where tabs and semicolons seldom are.
            order = separator == usual and shape.header.present, separator != ","
            return shape.header.known, tabular, round(shape.agreement, 1), *order

        separators = declared[1] if declared else SEPARATORS
        used = [
            each for each in separators if each == usual or any(each in line for line in sample)
        ]
        best = max((shape(Dialect(each)) for each in used or separators), key=merit)
        if not merit(best)[1]:
            return shape(Dialect(usual, width=1))
        if best.dialect.separator == "\t" and _quotes_are_text(sample, best):
            return shape(Dialect("\t", quoted=False))
        return best


def _quotes_are_text(sample: list[str], shape: Shape) -> bool:
    """Most programs write TSV with no quoting: each line is whole, and some quote is unpaired."""
    rows = [line.rstrip("\r\n").split("\t") for line in sample if line.strip()]
    widths = Counter(map(len, rows[shape.header.first_row :]))
    cells = chain.from_iterable(rows)
    stray = any('"' in cell and not re.fullmatch(r'"(?:[^"]|"")*+"', cell) for cell in cells)
    all_quoted = any(all(cell.startswith('"') for cell in row) for row in rows)
    return stray and not all_quoted and set(widths) == {shape.dialect.width}


def read(source: Source, shape: Shape) -> Table:
    dialect = shape.dialect
    names = formulas.unescape(pl.Series(shape.header.names, dtype=pl.String)).to_list()
    if not names:
        raise SortalError(f"{source.name} is empty.")
    schema = dict.fromkeys(names, pl.String)

    def irregular(block: str, more: Iterator[str], line: int) -> tuple[pl.DataFrame, int]:
        rows, physical = [], io.StringIO(block, newline="").readlines()
        for cells, used in dialect.records(physical, more):
            if header.filled(cells[dialect.width :]):
                raise SortalError(
                    f"{source.name}, line {line + 1:,}, has {len(cells)} cells where the file has "
                    f"{dialect.width} columns: {excerpt(dialect.separator.join(cells), 60)}",
                    f"put double quotes around any cell that holds {dialect.separator!r}",
                )
            if cells != ["```"] or dialect.width == 1:  # The end of a block pasted from a chat.
                rows.append(cells[: dialect.width] + [""] * (dialect.width - len(cells)))
            line += used
        return pl.DataFrame(rows, schema, orient="row"), line

    def tidy(frame: pl.DataFrame) -> pl.DataFrame:
        columns = [frame.to_series(index) for index in range(frame.width)]
        if frame.width > 1:  # In a single column, an empty row is a blank text.
            empty = pl.all_horizontal(
                ~pl.nth(index).str.contains(r"\S") for index in range(frame.width)
            )
            columns = frame.filter(~empty).get_columns()
        return pl.DataFrame([formulas.unescape(column) for column in columns])

    def batches() -> Iterator[pl.DataFrame]:
        with source.text() as text:
            more, line = lines(text, source.name), shape.skipped_lines
            for _ in islice(more, line):
                pass
            while block := text.read(BATCH_BYTES):
                block += next(more, "")
                if dialect.is_regular(block):
                    frame = pl.read_csv(
                        block.encode(),
                        has_header=False,
                        schema=schema,
                        separator=dialect.separator,
                        quote_char='"' if dialect.quoted else None,
                        empty_string_is_null=False,
                    )
                    line += block.count("\n")
                else:
                    frame, line = irregular(block, more, line)
                yield tidy(frame)
            if line == shape.skipped_lines:
                yield pl.DataFrame(schema=schema)

    return header.without_unused_columns(
        Table.of(source.name, batches, has_header=shape.header.present)
    )
