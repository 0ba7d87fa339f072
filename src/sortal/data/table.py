"""Rows from any source, as Polars frames that are read a batch at a time."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from typing import Any, Self

import numpy as np
import polars as pl

log = logging.getLogger(__name__)

BATCH_BYTES = 1 << 22
BATCH_ROWS = 20_000

# Cells that no one column type can hold, such as objects or mixed values, are kept as JSON text.
JSON = pl.Struct({"sortal:json": pl.String})
Type = pl.DataType | type[pl.DataType]
_TYPES: dict[Any, Type] = {
    str: pl.String,
    int: pl.Int64,
    float: pl.Float64,
    bool: pl.Boolean,
    date: pl.Date,
    datetime: pl.Datetime("us"),
    time: pl.Time,
    list[str]: pl.List(pl.String),
    list[int]: pl.List(pl.Int64),
}


@dataclass(frozen=True)
class Table:
    name: str
    head: pl.DataFrame  # The first rows. Every batch has the same columns and types.
    batches: Callable[[], Iterator[pl.DataFrame]]
    has_header: bool = True
    fixed: bool = False  # The format itself says which is the `text` and which the `label`.

    @classmethod
    def of(cls, name: str, batches: Callable[[], Iterator[pl.DataFrame]], **traits: bool) -> Self:
        """`batches` must yield at least one frame, and may be called again."""
        return cls(name, next(batches()), batches, **traits)

    def lighter(self) -> Self:
        """With a short head that holds no other row's memory, for one of many files."""
        head = self.head.head(200).to_arrow(compat_level=pl.CompatLevel.oldest())
        return replace(self, head=pl.DataFrame(head.take(np.arange(len(head)))))

    @property
    def columns(self) -> list[str]:
        return self.head.columns


def kind_of(value: object) -> Any:
    """What `column_type` needs to know about one Python value."""
    if type(value) is list:
        kinds = set(map(kind_of, value))
        return list if not kinds else list[kinds.pop()] if len(kinds) == 1 else object  # type: ignore[misc]
    return object if type(value) is int and value.bit_length() > 63 else type(value)


def column_type(kinds: set[Any]) -> Type:
    kinds = kinds - {type(None)}
    if list in kinds and len(kinds) <= 2:  # An empty list fits any column of lists.
        kinds = kinds - {list} or {list[str]}
        return _TYPES[kinds.pop()] if kinds <= {list[str], list[int]} else JSON
    return _TYPES.get(kinds.pop(), JSON) if len(kinds) == 1 else JSON if kinds else pl.String


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def column_of(name: str, values: Sequence[Any], kind: Type) -> pl.Series:
    if kind != JSON:
        return pl.Series(name, values, kind)
    encoded = pl.Series(
        [None if value is None else to_json(value) for value in values], dtype=pl.String
    )
    return encoded.alias(JSON.fields[0].name).to_frame().to_struct(name)


def values_of(column: pl.Series) -> list[Any]:
    if column.dtype != JSON:
        return column.to_list()
    return [None if cell is None else json.loads(cell) for cell in column.struct[0]]


def cell_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return to_json(value) if isinstance(value, (bool, list, dict)) else str(value)


def as_text(column: pl.Series) -> pl.Series:
    """Any column as strings: lists and objects become JSON."""
    if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary):
        return pl.Series(column.name, list(map(cell_text, values_of(column))), pl.String)
    if column.dtype == pl.Datetime:
        return column.cast(pl.String).str.replace(r"\.0+($|\+)", "$1")
    return (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)


def united(tables: Sequence[Table]) -> Callable[[pl.DataFrame], pl.DataFrame]:
    """A function that gives any table's batch the columns of them all."""
    schema: dict[str, Type] = {}
    for table in tables:
        for name, kind in table.head.schema.items():
            schema[name] = kind if schema.get(name, kind) == kind else JSON

    def fit(frame: pl.DataFrame, name: str, kind: Type) -> pl.Series:
        if name not in frame.columns:
            return column_of(name, [None] * len(frame), kind)
        column = frame[name]
        return column if column.dtype == kind else column_of(name, values_of(column), kind)

    return lambda frame: pl.DataFrame([fit(frame, *column) for column in schema.items()])


def whole(tables: Sequence[Table]) -> pl.DataFrame:
    unite = united(tables)
    return pl.concat(unite(batch) for table in tables for batch in table.batches())


def making_way(columns: list[str], added: list[str]) -> dict[str, str]:
    """New names for the input's columns that `added` ones would displace."""
    renamed = {}
    for name in filter(columns.__contains__, added):
        renamed[name] = f"input_{name}"
        while renamed[name] in columns:
            renamed[name] = f"input_{renamed[name]}"
        log.info('The input\'s column "%s" is kept as "%s".', name, renamed[name])
    return renamed


def batched(items: Iterable[Any], size: Callable[[Any], int]) -> Iterator[list[Any]]:
    """Lists of bounded count and total size. There is always at least one."""
    batch: list[Any] = []
    total = 0
    for item in items:
        if total >= BATCH_BYTES or len(batch) >= BATCH_ROWS:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size(item)
    yield batch
