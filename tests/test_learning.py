"""What every model must get right."""

import multiprocessing
import random
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import FILLER, table, tagged, tickets, topics
from sklearn.metrics import f1_score, recall_score

from sortal import Classifier, SortalError
from sortal.models import svm
from sortal.trained.storage import pack


@pytest.fixture(params=["fast", "bag"])
def model(request):
    return Classifier(request.param)


def test_rows_sorted_by_label_learn_as_well(model):
    texts, labels = topics(600)
    order = np.argsort(labels)
    model.fit(np.array(texts)[order], np.array(labels)[order])
    assert model.score(*topics(seed=1)) > 0.98


def test_ten_rows_train_with_a_warning(model, caplog):
    texts, labels = topics(9)
    model.fit([*texts, "violin concerto"], [*labels, "music"])
    assert model.predict([*texts, "violin concerto"]).tolist() == [*labels, "music"]
    assert "can't be trusted yet" in caplog.text and "music" in caplog.text


@pytest.mark.parametrize(
    ("labels", "message"), [("aaa", "two classes"), ("abc", "differs on each")]
)
def test_labels_that_cannot_be_learned(model, labels, message):
    with pytest.raises(SortalError, match=message):
        model.fit(["x", "y", "z"], list(labels))


@pytest.mark.parametrize(
    "words",
    [
        ("天気予報", "野球選手"),
        ("ฝนตกหนัก", "ฟุตบอล"),
        ("날씨가", "축구를"),
        ("मौसम", "क्रिकेट"),
        ("الطقس", "الرياضة"),
        ("😀", "😡"),
        ("a", "i"),
    ],
)
def test_any_script_is_learned_from_raw_text(model, words):
    rng, gap = random.Random(0), "" if words[0][0] in "天ฝ😀" else " "

    def text(word):
        return gap.join(
            [*rng.choices("のはをにがでともや", k=3), word, *rng.choices("的了在是", k=3)]
        )

    labels = [0, 1] * 40
    model.fit([text(words[label]) for label in labels], labels)
    assert model.predict([text(words[label]) for label in labels]).tolist() == labels


def test_equivalent_spellings_get_the_same_scores(model):
    model.fit(["café crème ガス abc", "tea with milk"] * 5, ["a", "b"] * 5)
    plain = "café crème ガス abc"
    others = [
        unicodedata.normalize("NFD", plain),
        "CAFÉ\xa0crème ｶﾞｽ ａｂｃ",
        "caf&eacute;<br>crème ガス abc",
    ]
    assert (model.predict_proba(others) == model.predict_proba([plain])).all()


def test_unknown_words_get_the_class_shares(model):
    texts, labels = topics(weights=[6, 3, 1])
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    for row in model.fit(texts, labels).predict_proba(["zxqv kjjw", "全く未知", "", "?!"]):
        assert row == pytest.approx(shares)


def test_a_rare_class_is_still_predicted(model):
    model.fit(*topics(1_500, weights=[98, 1, 1]))
    texts, labels = topics(seed=1)
    assert recall_score(labels, model.predict(texts), average=None).min() > 0.9


def test_the_end_of_a_long_text_is_seen(model):
    rng = random.Random(0)
    opening = [" ".join(rng.choices(FILLER, k=2_000)) for _ in range(300)]
    texts = [text + [" I loved it", " I hated it"][n % 2] for n, text in enumerate(opening)]
    labels = [0, 1] * 150
    assert model.fit(texts[:240], labels[:240]).score(texts[240:], labels[240:]) > 0.95


@pytest.mark.parametrize("name", ["fast", "bag"])
@given(
    rows=st.lists(st.tuples(st.text(max_size=12), st.integers(0, 2)), max_size=12),
    seed=st.integers(0, 9),
)
def test_probabilities_are_probabilities(name, rows, seed):
    texts, labels = zip(("x", 0), ("y", 1), ("x y", 1), *rows, strict=True)
    probabilities = Classifier(name, seed=seed).fit(texts, labels).predict_proba([*texts, "new"])
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    assert probabilities.sum(axis=1) == pytest.approx(1)


def test_confidence_is_calibrated(model):
    model.fit(*topics(3_000, noise=0.4))
    texts, labels = topics(3_000, seed=1, noise=0.4)
    assert model.confidence(texts).mean() == pytest.approx(model.score(texts, labels), abs=0.03)


def test_the_same_model_at_any_thread_count(model):
    texts, labels = topics(9_000, noise=0.2)  # Several chunks.
    labels = [f"{label}{row % 4}" for row, label in enumerate(labels)]  # Several blocks.
    one, many = (pack(model.set_params(threads=n).fit(texts, labels).predictor_) for n in (1, 5))
    assert one.files == many.files and one.config["decider"] == many.config["decider"]


def test_a_text_scores_the_same_in_any_company(model):
    texts, labels = tickets()
    together = model.fit(texts, labels).predict_proba(texts * 100)[: len(texts)]
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: model.predict_proba([text])[0], texts))
    assert (together == alone).all()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_prediction_works_after_a_fork():
    texts, labels = topics(9_000)
    model = Classifier().fit(texts, labels)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(model.score, (texts, labels)).get(60) == model.score(texts, labels)


def test_sparse_weights_score_as_dense_ones(monkeypatch):
    texts, labels = tickets()
    model = Classifier().fit(texts, labels)
    dense = model.predict_proba(texts)
    monkeypatch.setattr(svm, "MOST_DENSE", 0)
    assert (model.predict_proba(texts) == dense).all()


def test_several_labels_with_a_rare_one_and_none(model):
    model.fit(*tagged(800))
    texts, labels = tagged(seed=1)
    truth = [[label in own for label in model.classes_] for own in labels]
    chosen = [[label in own for label in model.classes_] for own in model.predict(texts)]
    assert f1_score(truth, chosen, average=None).min() > 0.9
    assert [] in model.predict(texts)
    assert model.confidence(texts).mean() == pytest.approx(model.score(texts, labels), abs=0.04)


def test_row_weights_settle_a_conflict(model):
    texts, labels = topics(200)
    texts, labels = texts + ["picnic"] * 20, labels + ["food", "weather"] * 10
    for heavy, weights in {"food": [9, 1], "weather": [1, 9]}.items():
        assert model.fit(texts, labels, [1] * 200 + weights * 10).predict(["picnic"]) == [heavy]


def test_weights_from_the_command_line(cli, write):
    rows = [(text, label, 1) for text, label in table(*topics(200, noise=0.3))[1:]]
    write(
        "a.csv",
        [("text", "label", "w"), *rows, *[("picnic", "food", 0), ("picnic", "sport", 1)] * 5],
    )
    cli("train", "a.csv", "-o", "model", "--weight", "w")
    assert cli("predict", "model", stdin="picnic").column() == ["sport"]
    cli("train", "a.csv", "-o", "model", "--class-weight", "weather=30")
    assert cli("predict", "model", stdin="we saw some people").column() == ["weather"]
    assert (
        "labels are" in cli("train", "a.csv", "-o", "model", "--class-weight", "x=2", status=2).err
    )
