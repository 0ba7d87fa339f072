import gzip
import os
import pty
import subprocess
import sys
import tracemalloc

import pytest
from samples import TICKETS, table, tagged, tickets, topics

import sortal
from sortal.data.formats import delimited


def test_train_shows_what_it_read_and_a_baseline(cli):
    result = cli("train", TICKETS, "-o", "model")
    assert ["billing", "30"] in [line.split() for line in result.err.splitlines()]
    accuracy = next(line for line in result.out.splitlines() if line.startswith("accuracy")).split()
    assert float(accuracy[1][:-1]) > 70 and accuracy[-1] == "25.0%"
    assert "macro-F1" in result.out


def test_eval_shows_unseen_rows_first_and_names_new_labels(cli, write, tickets_model):
    texts, labels = tickets()
    rows = [("Label", "Text"), *zip(labels[:8], map(str.upper, texts), strict=False)]
    write("a.csv", [*rows, ("billing", "a refund please"), ("sales", "my parcel, my parcel")])
    out = cli("eval", tickets_model, "a.csv").out
    assert out.startswith("Unseen in training, 2 rows") and "trained on 8 of these 10" in out
    assert "count as errors: sales" in out and "weighted average" in out
    scores = cli("eval", tickets_model, "a.csv", "--json").json
    assert (scores["accuracy"], scores["unseen"]["accuracy"]) == (0.9, 0.5)
    assert scores["confusions"] == [{"label": "sales", "prediction": "delivery", "rows": 1}]


def test_predict_agrees_with_python_and_keeps_blank_lines(cli, write, tickets_model):
    lines = ["my refund, please", "", 'the "parcel']
    for source in ([], [write("a.txt", "\r\n".join(lines))], ["-"]):
        result = cli("predict", tickets_model, *source, stdin="\n".join(lines))
        assert result.column("text") == lines
        assert result.column() == ["billing", None, "delivery"]
        assert result.column("confidence")[0] == sortal.load(tickets_model).confidence(lines)[0]


def test_a_table_on_standard_input(cli):
    cli("train", "-", "-o", "model", stdin=gzip.compress(TICKETS.read_bytes()))
    assert cli("predict", "model", "-", stdin=TICKETS.read_bytes()).column() == tickets()[1]


def test_one_column_needs_no_quotes(cli, write, tickets_model):
    path = write("a.csv", "text\nwell, my refund\nhello, my parcel\n")
    assert cli("predict", tickets_model, path).column("text") == [
        "well, my refund",
        "hello, my parcel",
    ]


def test_several_labels_from_file_to_file(cli, write):
    texts, labels = tagged()
    write("a.csv", table(texts, map("|".join, labels)))
    cli("train", "a.csv", "-o", "model", "--label-sep", "|", "--blank-means-none")
    assert cli("predict", "model", "a.csv").column() == labels
    cli("predict", "model", "a.csv", "-o", "out.csv")
    assert cli("eval", "model", "out.csv", "--label", "prediction", "--json").json["micro_f1"] == 1
    assert "micro-F1" in cli("eval", "model", "a.csv").out


def test_skipped_lines_are_remembered_for_folders_only(cli, write):
    for number, (text, label) in enumerate(table(*topics(60))[1:]):
        write(f"set/{label}/{number}.txt", f"heading\n{text}")
    cli("train", "set", "-o", "model", "--skip-lines", 1)
    assert cli("eval", "model", "set", "--json").json["seen_in_training"] == 60
    assert cli("predict", "model", write("a.txt", "soup\ngoal")).column() == ["food", "sport"]


def test_users_text_cannot_steer_the_terminal(cli, write):
    label = "\x1b]0;owned\x07[bold]x"
    write("a.csv", table(["one", "two", "three", "four"], [label, "b"] * 2))
    assert "\x1b" not in "".join(
        vars(cli("train", "a.csv", "-o", "model")).get(k) for k in ("out", "err")
    )
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "sortal", "predict", "model", "a.csv"]
    subprocess.run(command, stdout=terminal, check=True, env={**os.environ, "COLUMNS": "150"})
    shown = os.read(screen, 1 << 16).decode()
    assert "\\x1b]0;owned\\x07[bold]x" in shown and "\x07" not in shown


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"numpy", "polars", "rich"}), (["predict"], {"sklearn", "pandas", "torch"})],
)
def test_start_up_imports_only_what_it_needs(tickets_model, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "sortal", *arguments, tickets_model]
    run = subprocess.run(command, input="refund", capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in run.stderr.splitlines()}
    assert "typer" in imported and not unwanted & imported


@pytest.mark.parametrize("command", [["eval"], ["predict", "-o", "out.csv"]])
def test_memory_stays_flat(cli, write, tickets_model, monkeypatch, command):
    monkeypatch.setattr(delimited, "BATCH_BYTES", 1 << 16)
    header, rows = TICKETS.read_text().split("\n", 1)

    def peak(copies):
        path = write("a.csv", header + "\n" + rows * copies)
        tracemalloc.start()
        cli(command[0], tickets_model, path, *command[1:], "--threads", 1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(60) * 1.5 > peak(600)
