"""Parquet, a batch at a time."""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from sortal.data.source import Source, damaged
from sortal.data.table import BATCH_BYTES, BATCH_ROWS, Table


def read(source: Source) -> Table:
    def batches() -> Iterator[pl.DataFrame]:
        with source.binary() as file:
            try:
                parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
                if not parquet.metadata.num_rows:
                    yield pl.DataFrame(parquet.schema_arrow.empty_table())
                    return
                group = parquet.metadata.row_group(0)
                rows = group.num_rows * BATCH_BYTES // max(group.total_byte_size, 1)
                yield from map(pl.DataFrame, parquet.iter_batches(min(max(rows, 1), BATCH_ROWS)))
            except (pa.ArrowException, OSError) as error:
                raise damaged(source.name, error) from None

    return Table.of(source.name, batches)
