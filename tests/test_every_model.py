"""What must hold for every kind of model, checked on the saved examples."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import FILLER, SAVED, drops, tickets, topics

import sortal

ALL = {
    folder.name: json.loads((folder / "sortal.json").read_bytes()) for folder in SAVED.glob("*/")
}
RANKERS = sorted(name for name, card in ALL.items() if card["task"] == "question")


@pytest.fixture(scope="module", params=sorted(ALL.keys() - RANKERS))
def model(request):
    return sortal.load(SAVED / request.param)


@pytest.fixture(scope="module", params=RANKERS)
def ranker(request):
    return sortal.load(SAVED / request.param)


def familiar(model):
    return tickets()[0][:30] if "billing" in model.classes_ else topics(30, seed=1)[0]


def test_equivalent_spellings_score_the_same(model):
    spellings = ["the soup refund café ガス", "the\u00a0ｓｏｕｐ <b>refund</b> cafe\u0301 ｶﾞｽ"]
    one, two = model.predict_proba(spellings)
    assert (one == two).all()


def test_a_text_with_nothing_known_gets_the_class_shares(model):
    shares = model.predictor_.decider.shares
    assert model.predict_proba(["ჰელო მსოფლიო", " "]) == pytest.approx(np.array([shares] * 2))
    assert model.decide([" "]) == [None]


def test_the_end_of_a_long_text_is_seen(model):
    start = " ".join(FILLER * 300)
    one, two = model.predict_proba([start + " soup refund" * 9, start + " goal parcel" * 9])
    assert not np.allclose(one, two, atol=1e-3)


@settings(max_examples=15)
@given(texts=st.lists(st.text(max_size=20), min_size=1, max_size=4))
def test_any_text_gets_probabilities_of_its_own(model, texts):
    texts = [*texts, *familiar(model)[:2]]
    together = model.set_params(threads=2).predict_proba(texts)
    assert (together == [model.set_params(threads=1).predict_proba([t])[0] for t in texts]).all()
    assert ((together >= 0) & (together <= 1)).all()
    assert model.predictor_.task != "one-label" or together.sum(axis=1) == pytest.approx(1)


def test_explanations_are_faithful(model):
    def score(found, text):
        return model.predict_proba([text])[0, model.classes_.tolist().index(found.label)]

    top, arbitrary = drops(map(model.explain, familiar(model)), score)
    assert top > 0.15 and top > 2.5 * arbitrary


def test_a_ranker_reads_equivalent_spellings_alike_in_any_order(ranker):
    scores = dict(ranker.rank("what about soup ?", ["a goal", "the soup"]))
    assert dict(ranker.rank("what\u00a0about ｓｏｕｐ ?", ["the <i>soup</i>", "a goal"])) == {
        0: scores[1],
        1: scores[0],
    }


@pytest.mark.parametrize("name", sorted(ALL))
def test_an_empty_file_and_blank_rows_keep_their_shape(cli, name):
    rows = {"question": ["", "soup ?"], "candidates": [["a", "b"]] * 2}
    frame = pl.DataFrame(rows if name in RANKERS else {"text": ["", "soup refund"]})
    frame.write_parquet("a.parquet"), frame.clear().write_parquet("none.parquet")
    blank, _ = cli("predict", SAVED / name, "a.parquet").rows
    assert (blank["prediction"], blank["confidence"]) == (None, None)
    assert cli("predict", SAVED / name, "none.parquet").rows == []
