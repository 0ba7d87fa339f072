"""fastText and scikit-learn, used as their documentation advises."""

import random
import re
import tempfile

import fasttext
from measure import THREADS
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

UNSPACED = {"livedoor", "thucnews"}
QUICK = {"dim": 10, "lr": 0.25, "epoch": 5}
ACCURATE = {"dim": 50, "lr": 0.5, "epoch": 25}
_TOKEN = re.compile(r"\w+|[^\w\s]")


def prepare(name: str, texts: list[str]) -> list[str]:
    """fastText splits on spaces alone: lower the case, and space out signs or characters."""
    if name in UNSPACED:
        return [" ".join("".join(text.split())) for text in texts]
    return [" ".join(_TOKEN.findall(text.lower())) for text in texts]


def train_fasttext(prepared: list[str], labels: list, **recipe):
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        rows = list(zip(prepared, labels, strict=True))
        random.Random(0).shuffle(rows)  # fastText learns in file order.
        for text, own in rows:
            own = own if isinstance(own, list) else [own]
            file.write("".join(f"__label__{label} " for label in own) + text + "\n")
        file.flush()
        return fasttext.train_supervised(
            file.name, wordNgrams=2, thread=THREADS, verbose=0, **recipe
        )


def predict_fasttext(model, prepared: list[str]) -> list[str]:
    return [labels[0].removeprefix("__label__") for labels in model.predict(prepared)[0]]


def tfidf(name: str, learner=None, longest: int = 2):
    grams = {"analyzer": "char", "ngram_range": (1, 3)} if name in UNSPACED else {}
    vectorizer = TfidfVectorizer(sublinear_tf=True, **{"ngram_range": (1, longest), **grams})
    return make_pipeline(vectorizer, learner or LinearSVC())
