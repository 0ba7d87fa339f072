"""What is written keeps every cell, and reads back the same."""

import csv
import json
from datetime import date
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import TICKETS

from sortal import SortalError
from sortal.data import write as writing
from sortal.data.options import ReadOptions
from sortal.data.sources import open_tables
from sortal.data.table import as_text

SUFFIXES = [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"]
CELLS = (
    st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Cn"]), max_size=8)
    | st.text("a,;|\t\n\r\"'=+-@ 1\\", max_size=8)
    | st.sampled_from(["NA", "007", "1.0", "true", "_x000D_", "<r>a</r>", "sep=;", "text"])
)


def read_back(path):
    with open_tables([Path(path)], ReadOptions(), labelled=False) as (table,):
        frame = pl.concat(table.batches())
    return pl.DataFrame([as_text(column).fill_null("") for column in frame.get_columns()])


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(
    rows=st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=6), width=st.integers(1, 3)
)
def test_any_table_reads_back_the_same(suffix, rows, width):
    rows = [row[:width] for row in rows if "".join(row[:width]).strip()] or [("a",) * width]
    frame = pl.DataFrame(rows, ["text", "=label", "備考"][:width], orient="row")
    writing.write_table(Path("a" + suffix), [frame[:2], frame[2:]])
    assert read_back("a" + suffix).to_dict(as_series=False) == frame.to_dict(as_series=False)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_predictions_keep_rows_order_and_columns(cli, write, tickets_model, suffix):
    rows = [("007", "my refund 返金", "old"), ("2", " ", ""), ("-1", "late parcel", "=1+1")]
    write("in.csv", [("id", "text", "prediction"), *rows])
    cli("predict", tickets_model, "in.csv", "-o", "out" + suffix, "--top", 2)
    out = read_back("out" + suffix)
    assert out.columns == ["id", "text", "input_prediction", "prediction", "confidence", "top"]
    assert out[:, :3].rows() == rows
    assert out["prediction"].to_list() == ["billing", "", "delivery"]
    best, _ = json.loads(out["top"][0])
    assert best == {"label": "billing", "score": pytest.approx(float(out["confidence"][0]))}


def test_no_cell_becomes_a_formula(cli, write, tickets_model):
    texts = ["=1+1", "@user", "+a", "-1", "http://example.com", "日本語"]
    write("in.jsonl", "\n".join(json.dumps({"text": text}) for text in texts))
    for name in ("out.csv", "out.xlsx"):
        cli("predict", tickets_model, "in.jsonl", "-o", name)
    with Path("out.csv").open(encoding="utf-8") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == ["\ufefftext", "'=1+1", "'@user", "'+a", *texts[3:]]
    column = openpyxl.load_workbook("out.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in column] == [(text, "s") for text in texts]


def test_json_values_keep_their_types_and_late_keys(cli, write, tickets_model):
    records = [{"text": "refund", "n": 1, "x": "a"}] * 25_000
    records.append({"text": "parcel", "n": 2**70, "x": {"deep": [1, None]}, "late": 0.5})
    rows = cli("predict", tickets_model, write("a.jsonl", "\n".join(map(json.dumps, records)))).rows
    assert len(rows) == len(records)
    assert rows[0].items() >= records[0].items() and rows[-1].items() >= records[-1].items()


def test_typed_cells_survive_excel(cli, tickets_model):
    frame = pl.DataFrame({"text": ["refund"], "n": [3], "day": [date(2024, 2, 1)], "ok": [True]})
    frame.write_parquet("a.parquet")
    cli("predict", tickets_model, "a.parquet", "-o", "b.xlsx")
    cli("predict", tickets_model, "b.xlsx", "-o", "c.parquet")
    assert pl.read_parquet("c.parquet").select(frame.columns).equals(frame)


def test_sources_with_different_columns_lose_none(cli, write, tickets_model):
    write("a.csv", "id,text\nx,refund\n"), write("b.jsonl", '{"id": 2, "body": "parcel"}')
    rows = cli("predict", tickets_model, "a.csv", "b.jsonl").rows
    assert [list(row.values())[:4] for row in rows] == [
        ["x", "refund", None, "billing"],
        [2, None, "parcel", "delivery"],
    ]


def test_too_much_for_excel_is_refused_and_the_old_file_stays(write, monkeypatch):
    path = write("out.xlsx", "earlier")
    with pytest.raises(SortalError, match="32,767 characters"):
        writing.write_table(path, [pl.DataFrame({"text": ["x" * 32_768]})])
    monkeypatch.setattr(writing, "EXCEL_ROWS", 3)
    with pytest.raises(SortalError, match="3 rows"):
        writing.write_table(path, [pl.DataFrame({"text": list("abc")})])
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [("out.xlsx", "earlier")]


def test_an_input_is_never_overwritten(cli, write, tickets_model):
    path = write("train.csv", TICKETS.read_bytes())
    assert "never overwrites" in cli("predict", tickets_model, path, "-o", path, status=2).err
    assert "never overwrites" in cli("split", path, "-o", ".", status=2).err
    assert path.read_bytes() == TICKETS.read_bytes()
