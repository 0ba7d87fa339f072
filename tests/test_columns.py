"""Finding columns, and making sense of labels."""

import json

import pytest
from samples import read, table, tagged, topics

from sortal import SortalError

TEXTS, LABELS = topics(60)
NUMBERS = {"food": 1, "sport": 2, "weather": 3}


def test_the_choice_is_shown(cli, write):
    rows = [("id", "Review", "stars", "Sentiment")]
    rows += [(n, *row) for n, row in enumerate(zip(TEXTS, range(60), LABELS, strict=True))]
    err = cli("train", write("a.csv", rows), "-o", "model").err
    assert "text from Review; label from Sentiment" in err


def test_two_possible_labels_are_listed_with_samples(write):
    rows = [(text, label, ["low", "high"][len(text) % 2]) for text, label in table(TEXTS, LABELS)]
    path = write("a.csv", [("body", "queue", "priority"), *rows[1:]])
    with pytest.raises(SortalError, match=r"queue: \w+, .*\n  priority: .*\nTry: --label queue"):
        read(path)
    with pytest.raises(SortalError, match="different questions(?s:.*)one model for each"):
        read(path, label=["queue", "priority"])
    with pytest.raises(SortalError, match='no column "Category". Its columns are: body, queue'):
        read(path, label=["Category"])
    assert read(path, label=["2"]) == read(path, label=[" QUEUE"]) == table(TEXTS, LABELS)[1:]


def test_a_subject_is_joined_to_its_body(write):
    path = write("a.csv", [("body", "subject", "label"), ("it is late", "my parcel", "a")])
    assert read(path) == [("my parcel\nit is late", "a")]


def test_a_label_that_is_also_a_column_name_is_no_header(write):
    rows = [("how are you", "question"), ("fine by me", "answer"), ("who is it", "question")]
    assert read(write("a.csv", rows)) == rows


@pytest.mark.parametrize("first", [0, 1])
def test_a_headerless_layout_and_label_names_are_remembered(cli, write, first):
    rows = [(NUMBERS[x] - 1 + first, t[:20], t[20:]) for t, x in zip(TEXTS, LABELS, strict=True)]
    write("a.csv", rows), write("names.txt", "food\r\nsport\r\nweather")
    options = "--label 1 --text 2 --text 3 --label-names names.txt".split()
    assert "Read 60 rows" in cli("train", "a.csv", "-o", "model", *options).err
    assert cli("eval", "model", "a.csv", "--json").json["accuracy"] == 1
    assert cli("predict", "model", write("b.csv", rows[:1])).column() == LABELS[:1]
    assert (
        cli("eval", "model", write("c.csv", table(TEXTS, LABELS)), "--json").json["accuracy"] > 0.9
    )


@pytest.mark.parametrize(("labels", "message"), [("0123", "are not"), ("12", "could be either")])
def test_label_names_must_fit_one_numbering(write, labels, message):
    path = write("a.csv", table(TEXTS[: len(labels)], labels))
    with pytest.raises(SortalError, match=message):
        read(path, label_names=write("names.txt", "a\nb\nc\n"))


def test_an_encoding_is_not_remembered(cli, write):
    content = "text,label\n" + "café noir,a\nthé vert,b\n" * 3
    cli("train", write("a.csv", content.encode("latin-1")), "-o", "model", "--encoding", "latin-1")
    assert cli("predict", "model", write("b.csv", content)).column("text")[0] == "café noir"


def test_spellings_of_a_label_are_merged(write, caplog):
    caplog.set_level("INFO", "sortal")
    labels = ["sports. ", "Sports", "Ｓｐｏｒｔｓ", "Sports", "C", "C#", "C++"]
    found = read(write("a.csv", table(TEXTS[:7], labels)))
    assert [label for _, label in found] == ["Sports"] * 4 + ["C", "C#", "C++"]
    assert '"Ｓｐｏｒｔｓ" as "Sports"' in caplog.text


def test_joined_labels_get_a_note(write, caplog):
    path = write("a.csv", table(TEXTS[:3], ["a", "a|b", "b"]))
    assert read(path)[1][1] == "a|b"
    assert "--label-sep '|'" in caplog.text


def test_one_column_per_class(write):
    rows = [(t, *(int(x == name) for name in NUMBERS)) for t, x in zip(TEXTS, LABELS, strict=True)]
    content = "".join("\t".join(map(str, row)) + "\n" for row in [("text", *NUMBERS), *rows])
    assert read(write("a.tsv", content)) == table(TEXTS, LABELS)[1:]


def test_every_way_to_write_several_labels(write):
    texts, labels = tagged(80)
    pairs = list(zip(texts, labels, strict=True))
    lines = "\n".join(json.dumps({"text": text, "tags": own}) for text, own in pairs)
    assert read(write("a.jsonl", lines)) == pairs
    assert read(write("lists.csv", table(texts, labels))) == pairs
    flags = [(text, *(int(name in own) for name in NUMBERS)) for text, own in pairs]
    assert read(write("flags.csv", [("text", *NUMBERS), *flags])) == pairs

    labelled = [pair for pair in pairs if pair[1]]
    joined = write("joined.csv", table(texts, map("; ".join, labels)))
    assert read(joined, label_sep=";") == labelled
    assert read(joined, label_sep=";", blank_means_none=True) == pairs
    columns = [("text", "tag1", "tag2", "tag3"), *((text, *own) for text, own in pairs)]
    assert read(write("columns.csv", columns)) == labelled
    lines = "".join(" ".join([*(f"__label__{x}" for x in own), text]) + "\n" for text, own in pairs)
    assert read(write("a.txt", lines)) == labelled


def test_blank_rows_are_skipped_and_counted(cli, write):
    rows = [*table(TEXTS, LABELS), (" ", "food"), ("<br />", "food"), ("some soup", " ")]
    err = cli("train", write("a.csv", rows), "-o", "model").err
    assert "2 rows with a blank text" in err and "1 row with no label" in err and "60 rows" in err


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("one<br />two<BR>three", "one two three"),
        ('<a href="http://x?a=1">b</a>old &amp; caf&eacute; &#39;', "bold & café '"),
        ("&lt;b&gt;IBM&lt;/b&gt; &lt;IBM>", "IBM <IBM>"),
        ("a <b and c> d, AT&T; x&copy=1 <3", "a <b and c> d, AT&T; x&copy=1 <3"),
    ],
)
def test_html_is_read_as_a_reader_sees_it(write, written, meant):
    rows = [("before", "a"), (written, "a"), ("after", "a")]
    assert [text for text, _ in read(write("a.csv", [("text", "label"), *rows]))] == [
        "before",
        meant,
        "after",
    ]
