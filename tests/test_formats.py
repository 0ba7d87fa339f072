"""Files as people save them give the same rows as clean ones."""

import csv
import gzip
import io
import json
import tarfile
import zipfile
from datetime import date
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from samples import read

from sortal import SortalError, limits
from sortal.data.formats import delimited

ROWS = [
    ("the soup was hot", "food"),
    ("what a late goal", "sport"),
    ("fresh bread again", "food"),
    ("our coach has left", "sport"),
]
CLEAN = "text,label\n" + "".join(f"{text},{label}\n" for text, label in ROWS)
RECORDS = [{"text": text, "label": label} for text, label in ROWS]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 2).replace("food\n", "food\r"),
        CLEAN.rstrip(),
        "\n" + CLEAN.replace("food\n", "food\n\n,\n"),
        "Tickets for May\n\n" + CLEAN,
        "Reviews\n" + CLEAN.replace("label", "queue"),
        "```csv\n" + CLEAN + "```\n",
        "Reviews,\nExported by Ann, Monday\n" + CLEAN,
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("text,label", " Text ,LABEL"),
        CLEAN.replace("text,label", "review,sentiment"),
        CLEAN.replace("text,label", "本文,カテゴリ"),
        CLEAN.replace("text,label", "said,queue"),
        CLEAN.replace("text,label\n", ""),
        "".join(f"{n or 'row_Number'},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
        "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_csv_as_people_save_it(write, content):
    assert read(write("a.csv", content)) == ROWS


@pytest.mark.parametrize("block", [16, 1 << 22])
@pytest.mark.parametrize("separator", ",;\t")
def test_awkward_texts_keep_one_row_each(write, separator, block, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_BYTES", block)
    texts = ["two\nlines", 'say "hi"', "a,b;c\td", "x" * 200_000, "cr\r\nlf", '"', "NA", "null"]
    rows = [(text, "ab"[index % 2]) for index, text in enumerate(texts)]
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([("text", "label"), *rows])
    assert read(write("a.csv", out.getvalue())) == rows


@pytest.mark.parametrize("plain_rows", [0, 3_000])
def test_unbalanced_quotes_in_a_tsv_merge_no_rows(write, plain_rows):
    texts = ["fine"] * plain_rows + [
        '"opens',
        "between",
        'closes"',
        'a 5" nail',
        '"So" he said',
        '"',
    ]
    rows = [(text, "ab"[index % 2]) for index, text in enumerate(texts)]
    assert read(write("a.tsv", "text\tlabel\n" + "".join(f"{t}\t{x}\n" for t, x in rows))) == rows
    assert read(write("b.tsv", "label\ttext\n" + "".join(f"{x}\t{t}\n" for t, x in rows))) == rows


def test_hand_typed_quotes_in_a_csv(write):
    content = 'text,label\n"never closed,a\n"he said \\"no, thanks\\"",b\n"Hi" she said,a\n'
    assert [text for text, _ in read(write("a.csv", content))] == [
        '"never closed',
        'he said "no, thanks"',
        '"Hi" she said',
    ]


def test_an_unquoted_comma_names_its_line(write):
    with pytest.raises(SortalError, match="line 6, has 3 cells"):
        read(write("a.csv", CLEAN + "well, fine,food\n"))


@pytest.mark.parametrize("encoding", ["latin-1", "cp932", "utf-16", "utf-16-le"])
def test_other_encodings_need_the_option(write, encoding):
    word = "café" if encoding == "latin-1" else "寿司"
    path = write("a.csv", CLEAN.replace("bread", word).encode(encoding))
    assert read(path, encoding=encoding)[2] == (f"fresh {word} again", "food")
    line = 1 if "utf" in encoding else 4
    with pytest.raises(SortalError, match=f"line {line}, is not UTF-8.*\n.*--encoding cp1252"):
        read(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS))),
        ("a.json", "\n".join(map(json.dumps, RECORDS))),
        ("a.json", json.dumps(RECORDS, indent=2)),
        ("a.json", json.dumps({"version": 1, "data": RECORDS})),
        ("a.json", json.dumps({key: [r[key] for r in RECORDS] for key in RECORDS[0]})),
        ("a.json", json.dumps({k: dict(enumerate(r[k] for r in RECORDS)) for k in RECORDS[0]})),
        ("a.txt", "".join(f"__label__{label} {text}\n" for text, label in ROWS)),
        ("a.train", "".join(f"{text} __label__{label}\n" for text, label in ROWS)),
        ("a.txt", CLEAN.replace(",", "\t")),
    ],
)
def test_other_text_formats_plain_or_gzipped(write, name, content):
    assert read(write(name, content)) == ROWS
    assert read(write(name + ".gz", gzip.compress(content.encode()))) == ROWS


def test_labels_stay_as_written(write):
    labels = ["007", "1.0", "true", "-1", "NA", "None", "nan", "1", "a, b/c", "スポーツ"]
    rows = [(f"text {label}", label) for label in labels]
    assert read(write("a.csv", [("text", "label"), *rows])) == rows
    lines = [json.dumps({"text": "a b", "label": label}) for label in (1.5, True, -1, "007")]
    found = read(write("a.jsonl", "\n".join(lines)))
    assert [label for _, label in found] == ["1.5", "true", "-1", "007"]


def test_half_an_emoji_in_json_is_no_error(write):
    assert read(write("a.jsonl", '{"text": "cut \\ud83d", "label": "a"}')) == [("cut \ufffd", "a")]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_excel_with_a_title_a_notes_sheet_and_number_labels():
    rows = [["Survey"], [], ["text", "label", "day"], ["so good", 1, date(2024, 1, 2)], [42, 0.5]]
    path = workbook("a.xlsx", Notes=[["Filled in by the May team"]], Data=rows)
    assert read(path) == [("so good", "1"), ("42", "0.5")]


def test_excel_with_two_data_sheets_needs_a_choice():
    header = ("text", "label")
    path = workbook("a.xlsx", May=[header, *ROWS[:2]], June=[header, *ROWS[2:]])
    with pytest.raises(SortalError, match="May, June.*\n.*--sheet"):
        read(path)
    assert read(path, sheet="june") == read(path, sheet="2") == ROWS[2:]


def test_several_sources_with_different_columns(write):
    pl.DataFrame(RECORDS).write_parquet("a.parquet")
    other = write("b.csv", [("category", "message"), ("food", "more soup")])
    assert read("a.parquet", other) == [*ROWS, ("more soup", "food")]


FILES = {
    **{f"set/{label}/{n}.txt": f"http://x\n2024\n{text}" for n, (text, label) in enumerate(ROWS)},
    "set/README": "About",
    "set/food/LICENSE.txt": "Terms",
    "set/food/.DS_Store": "\0",
    "set/food/photo.jpg": "\0",
    "set/unsup/9.txt": "a\nb\nunsorted",
    "__MACOSX/set/food/._0.txt": "\0",
}


@pytest.mark.parametrize("source", ["all", "a.zip", "a.tar.gz", "a.tar.xz"])
def test_a_folder_per_class(write, source):
    for name, content in FILES.items():
        write(f"all/{name}", content)
    if source == "a.zip":
        with zipfile.ZipFile(source, "w") as archive:
            for name, content in FILES.items():
                archive.writestr(name, content)
    elif source != "all":
        with tarfile.open(source, f"w:{source[-2:]}") as archive:
            archive.add("all", ".")
    assert sorted(read(source, skip_lines=2, exclude=["unsup"])) == sorted(ROWS)
    assert ("unsorted", "unsup") in read(source, skip_lines=2)


def test_train_and_test_folders_are_not_classes(write):
    for name in ("train/a/1", "train/b/2", "test/a/3", "test/b/4"):
        write(f"set/{name}.txt", name)
    with pytest.raises(SortalError, match="already split"):
        read("set")
    assert read("set", exclude=["test"]) == [("train/a/1", "a"), ("train/b/2", "b")]


def test_a_zipped_table_and_a_folder_of_tables(write):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("export/a.csv", CLEAN)
    write("parts/1.csv", CLEAN), write("parts/2.csv", CLEAN)
    assert read("a.zip", skip_lines=2) == ROWS
    assert read("parts") == ROWS * 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "text,label\n", "nothing to learn"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:40], "cut short"),
        ("a.jsonl", '{"text": "a", "label": "b"}\n{"text": ', "line 2"),
        ("a.json", "[1, 2]", "where a record should be"),
        ("a.json", "[" * 100_000, "nested past"),
        ("a.jsonl", '{"text": "a", "x": ' + "[" * 60 + "]" * 60 + "}", "nested past"),
        ("a.parquet", "PAR1 and no more", "damaged"),
        ("a.xlsx", "PK\x03\x04 and no more", "damaged"),
        ("a.tar", "no archive", "damaged"),
        ("a.csv", "text,label\n" + "x" * (limits.TEXT_BYTES + 1) + ",a\n", "the limit is"),
        ("a.csv", "text,label\n" + "".join(f"a b,{n}\n" for n in range(20_001)), "the limit is"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_get_a_clear_error(cli, write, name, content, message):
    assert message in cli("train", write(name, content), "-o", "model", status=2).err
    assert not Path("model").exists()


def test_archives_past_the_limit_are_refused_before_unpacking(write):
    huge = tarfile.TarInfo("a/1.txt")
    huge.size = limits.UNPACKED_BYTES + 1
    with pytest.raises(SortalError, match="unpacks to more"):
        read(write("a.tar", huge.tobuf() + bytes(10_000)))


def test_a_far_off_cell_is_refused_before_it_takes_all_memory():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "x"
    book.save("a.xlsx")
    with pytest.raises(SortalError, match="XFD1048576"):
        read("a.xlsx")
