"""Held-out rows stay honest."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import table, topics

import sortal
from sortal import SortalError
from sortal.data import dates, split
from sortal.data.examples import Task
from sortal.data.labels import examples_of
from sortal.data.texts import Texts


def plan(texts, labels, certify=False, **more):
    examples = examples_of(Texts.of(texts), labels, Task.ONE, **more)
    prints = examples.inputs.fingerprints(1)
    return split.plan_own(examples, prints, folds=True, certify=certify, seed=0)


@given(
    st.lists(st.tuples(st.integers(0, 40), st.sampled_from("abc"), st.integers(0, 60)), min_size=2),
    st.booleans(),
)
def test_no_text_or_group_is_on_both_sides(rows, certify):
    numbers, labels, groups = map(np.array, zip(*rows, strict=True))
    forms = ["Ticket {}", "ticket  {}!", "TICKET-{}"]
    texts = [forms[row % 3].format(number) for row, number in enumerate(numbers)]
    made = plan(texts, labels.tolist(), certify, groups=groups)
    for one, other in [(made.train, made.certify), *((f.train, f.held) for f in made.folds)]:
        assert not set(numbers[one]) & set(numbers[other])
        assert not set(groups[one]) & set(groups[other])
    assert all(set(fold.train) | set(fold.held) <= set(made.train) for fold in made.folds)
    assert certify or len(made.train) == len(rows)


def test_folds_are_stratified_and_a_lone_example_is_always_trained_on():
    labels = ["a"] * 400 + ["b"] * 50 + ["lone"]
    for fold in plan([f"text {n}" for n in range(451)], labels).folds:
        assert Counter(labels[row] for row in fold.held) == {"a": 80, "b": 10}


def test_newest_rows_validate():
    times = np.random.default_rng(0).permutation(100)
    made = plan(*topics(100), times=times)
    assert sorted(times[made.held]) == list(range(80, 100))
    assert len(made.train) == 100


@pytest.mark.parametrize(
    "cells",
    [
        ["9", "10", "11.5"],
        ["2023-12-31", "2024-01-01T09:00:00+09:00", "2024-01-01 01:00"],
        ["2023/9/30", "2023/10/1", "2023年10月2日"],
        ["31.01.2024", "01.02.2024", "13.02.2024"],
        ["1/31/24 11:00 AM", "1/31/24 1:00 PM", "2/1/24"],
    ],
)
def test_dates_are_ordered_by_time(cells):
    assert dates.ranks(cells, "day").tolist() == [0, 1, 2]


def test_ambiguous_dates_are_refused():
    with pytest.raises(SortalError, match="day first or month first"):
        dates.ranks(["01/02/2024", "02/01/2024"], "day")
    with pytest.raises(SortalError, match='"soon"'):
        dates.ranks(["2024-01-02", "soon"], "day")


def test_split_writes_every_row_once(cli, write):
    rows = [*table(*topics(300)), ("not yet labelled", "")]
    out = cli("split", write("a.csv", rows), "-o", "parts").out
    parts = [pl.read_csv(f"parts/{name}.csv").fill_null("") for name in ("train", "valid", "test")]
    assert sorted(pl.concat(parts).rows()) == sorted(rows[1:])
    for label, total in Counter(label for _, label in rows[1:-1]).items():
        counts = [(part["label"] == label).sum() for part in parts]
        assert counts == pytest.approx([0.8 * total, 0.1 * total, 0.1 * total], abs=1)
        assert [label, *map(str, counts)] in [line.split() for line in out.splitlines()]


def test_group_stops_a_customer_from_inflating_validation(cli, write):
    rows = [(f"customer{n % 40} note{n}", "ab"[n % 2], n % 40) for n in range(400)]
    write("a.csv", [("text", "label", "who"), *rows])

    def accuracy(*options):
        cli("train", "a.csv", "-o", "model", *options)
        return sortal.load("model").validation_["accuracy"]

    assert accuracy() > 0.95 and accuracy("--group", "who") < 0.9


def test_valid_rows_are_never_trained_on(cli, write):
    texts, labels = topics(200)
    (
        write("a.csv", table(texts[:150], labels[:150])),
        write("b.csv", table(texts[140:], labels[140:])),
    )
    result = cli("train", "a.csv", "--valid", "b.csv", "-o", "model")
    assert "Validation, 50 rows" in result.out and "10 validation rows" in result.err
    assert cli("eval", "model", "b.csv", "--json").json["seen_in_training"] == 10
    assert cli("eval", "model", "a.csv", "--json").json["seen_in_training"] == 150
