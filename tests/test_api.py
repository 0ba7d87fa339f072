"""Classifier among scikit-learn's tools, and with the containers that people hold."""

import pickle

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pytest
from gensim.models import KeyedVectors
from samples import TOPICS, table, tagged, topics
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer

import sortal
from sortal import Classifier, SortalError

TEXTS, LABELS = topics(150)
TAGGED, TAGS = tagged(300)


@pytest.mark.parametrize(
    ("texts", "labels", "scoring"),
    [
        (TEXTS, LABELS, "f1_macro"),
        (TEXTS, LABELS, "roc_auc_ovr"),
        (TAGGED, MultiLabelBinarizer().fit_transform(TAGS), "f1_micro"),
        (TAGGED, TAGS, None),
    ],
)
def test_scikit_learns_tools(texts, labels, scoring):
    pipeline = make_pipeline(FunctionTransformer(list), clone(Classifier(seed=3)))
    assert cross_val_score(pipeline, texts, labels, cv=KFold(2), scoring=scoring).min() > 0.8
    search = GridSearchCV(Classifier(), {"model": ["fast", "bag"]}, cv=KFold(2), scoring=scoring)
    best = search.fit(texts, labels).best_estimator_
    assert (
        pickle.loads(pickle.dumps(best)).predict_proba(texts) == best.predict_proba(texts)
    ).all()


@pytest.mark.parametrize(
    "hold",
    [
        tuple,
        iter,
        np.array,
        pl.Series,
        lambda values: pd.Series(values, index=range(len(values), 0, -1)),
        lambda values: pd.Series(values, dtype="category"),
        lambda values: pd.DataFrame({"only": values}),
        lambda values: datasets.Dataset.from_dict({"x": values})["x"],
    ],
)
def test_any_container(hold):
    expected = Classifier().fit(TEXTS, LABELS).predict_proba(TEXTS)
    assert (
        Classifier().fit(hold(TEXTS), hold(LABELS)).predict_proba(hold(TEXTS)) == expected
    ).all()


@pytest.mark.parametrize("values", [(10, 2, -1), (True, False, False), (0.5, 1.0, 2.0)])
def test_labels_come_back_in_their_own_type(values):
    labels = np.array([values[list(TOPICS).index(label)] for label in LABELS])
    Classifier(class_weight={values[0]: 2}).fit(TEXTS, labels).save("model")
    model = sortal.load("model")
    assert model.class_weight == {values[0]: 2}
    assert model.classes_.tolist() == sorted(set(values))
    assert model.predict(TEXTS).dtype == labels.dtype and (model.predict(TEXTS) == labels).all()


def test_a_model_with_number_labels_is_scored_on_a_file(cli, write):
    labels = [list(TOPICS).index(label) for label in LABELS]
    Classifier().fit(TEXTS, labels).save("model")
    assert (
        cli("eval", "model", write("a.csv", table(TEXTS, labels)), "--json").json["accuracy"] == 1
    )
    assert cli("predict", "model", "a.csv").column() == labels


def test_missing_values_and_no_rows():
    model = Classifier().fit([*TEXTS, None, "soup"], [*LABELS, "food", float("nan")])
    assert model.decide([None, float("nan"), pd.NA, " ", "soup"]) == [None] * 4 + ["food"]
    assert model.predict_proba([]).shape == (0, 3)


def test_mistakes_are_named():
    with pytest.raises(NotFittedError):
        Classifier().predict(["soup"])
    with pytest.raises(SortalError, match="not one str"):
        Classifier().fit(TEXTS, LABELS).predict("soup")
    with pytest.raises(SortalError, match="150 texts but 149 labels"):
        Classifier().fit(TEXTS, LABELS[1:])
    with pytest.raises(SortalError, match="--dim does not apply to the fast model"):
        Classifier(dim=9).fit(TEXTS, LABELS)
    with pytest.raises(SortalError, match="diverged"):
        Classifier("bag", learning_rate=1_000).fit(TEXTS, LABELS)


@pytest.mark.parametrize("name", ["words.txt", "words.bin"])
def test_word_vectors(cli, write, name):
    rows = [*table(TEXTS, LABELS), ("Crème soup", "food"), ("crème secretword secretword", "food")]
    options = "--model bag --dim 12 --epochs 30 --learning-rate 0.4".split()
    err = cli("train", write("a.csv", rows), "-o", "model", *options).err
    model = sortal.load("model")
    assert "Epoch 30: loss" in err and len(model.history_) == 30
    assert model.history_[-1]["valid_loss"] < model.history_[0]["valid_loss"]
    cli("export", "model", "--to", "word2vec", "-o", name)
    vectors = KeyedVectors.load_word2vec_format(name, binary=name.endswith("bin"))
    assert (
        vectors["crème"] == pytest.approx(model.word_vector("Crème")) and vectors.vector_size == 12
    )
    assert "secretword" not in vectors
    nearest = dict(model.nearest_words("goal", 4))
    assert set(nearest) < set(TOPICS["sport"])
    assert nearest == pytest.approx(dict(vectors.most_similar("goal", topn=4)), abs=1e-5)
