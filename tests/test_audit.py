import random
from pathlib import Path

import numpy as np
import polars as pl
from encoders import REAL_RANKER
from hypothesis import given
from hypothesis import strategies as st
from samples import TICKETS, TOPICS, table, tagged, topics

from sortal.audit.copies import near_pairs
from sortal.data.texts import Texts

LONG = "the referee stopped the match after the coach ran onto the pitch to argue about a late goal"


def problems(result):
    return {row["row"]: row["problem"] for row in result.rows}


def test_flipped_labels_come_first_with_the_right_suggestion(cli, write):
    texts, labels = topics(600)
    flipped = random.Random(0).sample(range(600), 20)
    given = [
        next(name for name in TOPICS if name != label) if row in flipped else label
        for row, label in enumerate(labels)
    ]
    before = write("a.csv", [("text", "label"), ("", "food"), *zip(texts, given, strict=True)])
    before = before.read_bytes()
    cli("audit", "a.csv", "-o", "suspects.csv")
    top = pl.read_csv("suspects.csv").head(20)
    expected = {(row + 2, "wrong label", labels[row], texts[row]) for row in flipped}
    assert set(top.select("row", "problem", "suggestion", "text").rows()) == expected
    assert "is an input" in cli("audit", "a.csv", "-o", "a.csv", status=2).err
    assert Path("a.csv").read_bytes() == before


def test_a_missing_label_among_several(cli, write):
    texts, labels = tagged(600)
    row = labels.index(["food", "sport"])
    labels[row] = ["food"]
    pl.DataFrame({"text": texts, "label": labels}).write_ndjson("a.jsonl")
    worst = cli("audit", "a.jsonl").rows[0]
    assert (worst["row"], worst["suggestion"]) == (row + 1, ["food", "sport"])


def test_copies_conflicts_and_leaks(cli, write):
    rows = table(*topics(100), header=("text", "label"))
    rows += [(LONG, "sport"), (LONG.upper() + "!", "sport"), (LONG + " again", "sport")]
    rows += [("it was {so}", "food"), ("It was so.", "sport")]
    found = problems(cli("audit", write("a.csv", rows)))
    assert [found.get(row) for row in (101, 102, 103)] == [None, "duplicate", "near-duplicate"]
    assert {found[104], found[105]} <= {"conflicting labels", "wrong label"}
    other = write("b.csv", [("row", "text", "label"), ("x", "bread soup", "food"), ("y", *rows[7])])
    (leak,) = [row for row in cli("audit", "a.csv", other).rows if row["source"] == "b.csv"]
    assert (leak["row"], leak["problem"], leak["input_row"]) == (2, "shared between files", "y")
    assert "row 7 of a.csv" in leak["detail"]


@given(seed=st.integers(0, 999), at=st.integers(0, 79))
def test_one_changed_word_is_a_near_duplicate_and_other_texts_are_not(seed, at):
    words = np.random.default_rng(seed).integers(5_000, size=(30, 80)).astype(str).tolist()
    words.append([*words[3][:at], "other", *words[3][at + 1 :]])
    ((earlier, later, shared),) = near_pairs(Texts.of(map(" ".join, words)), 1)
    assert (earlier, later) == (3, 30) and 0.9 < shared < 1


def test_shortcuts_are_named(cli, write):
    for row, (text, label) in enumerate(zip(*topics(240), strict=True)):
        year, footer = 2010 + list(TOPICS).index(label), "\nRead more at Pitch" * (label == "sport")
        header = f"http://news.example/{row}/\n{year}-01-02T10:00:00"
        write(f"news/{label}/{row}.txt", f"{header}\n{text}{footer}\nAll rights reserved")
    result = cli("audit", "news")
    assert "--skip-lines 2" in result.err and result.column("problem").count("shortcut") == 2
    assert '"Read more at Pitch" is in 100% of "sport" rows, and in 0 others' in result.err
    assert "URL" not in cli("audit", "news", "--skip-lines", 2).err
    assert "Shortcut" not in cli("audit", TICKETS).err


def test_questions(cli):
    capitals = """France Paris Italy Rome Spain Madrid Japan Tokyo Egypt Cairo Peru Lima Kenya
    Nairobi Norway Oslo Cuba Havana Greece Athens Poland Warsaw Ireland Dublin Austria Vienna
    Iraq Baghdad Portugal Lisbon Hungary Budapest Sweden Stockholm Finland Helsinki
    Iran Tehran""".split()
    records = [
        {
            "question": f"What is the capital of {land}?",
            "candidates": [f"{city} is the capital of {land}.", "Cats purr.", "Bread is baked."],
            "answers": [0],
        }
        for land, city in zip(capitals[::2], capitals[1::2], strict=True)
    ]
    records[4]["answers"] = [1]
    records.append({**records[0], "candidates": records[0]["candidates"][::-1], "answers": [2]})
    pl.DataFrame(records).write_ndjson("a.jsonl")
    result = cli("audit", "a.jsonl", "--encoder", REAL_RANKER)
    assert (result.rows[0]["row"], result.rows[0]["suggestion"]) == (5, records[4]["candidates"][0])
    assert problems(result)[20] == "duplicate" and "The first candidate is right" in result.err


def test_clean_and_tiny_data(cli, write):
    result = cli("audit", write("a.csv", table(*topics(60))), "-o", "out.xlsx")
    assert "Found no problem" in result.err and Path("out.xlsx").exists()
    cli("audit", write("b.csv", table(["a", "a", "b"], ["x", "x", "y"])))
