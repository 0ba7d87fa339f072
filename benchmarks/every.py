"""Every model through every interface, and every command on inputs of unusual shapes."""

import gzip
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from corpora import DATA, Rows, load
from measure import command, header, listening, main, row, timed

import sortal

SCRATCH = tempfile.TemporaryDirectory()
HERE, MODEL = Path(SCRATCH.name), Path(SCRATCH.name, "model")
MODELS = {
    "fast": ["--model", "fast"],
    "bag": ["--model", "bag"],
    "embed": ["--model", "embed"],
    "transformer": ["--model", "transformer", "--epochs", "1"],
    "cascade": ["--time", "40s"],
    "cross-encoder": ["--model", "cross-encoder", "--epochs", "1"],
    "qa-lstm": ["--model", "qa-lstm", "--epochs", "1"],
}


def _cell(*arguments) -> str:
    seconds, memory, _ = command(*arguments)
    return f"{seconds:.1f} s, {memory:,.0f} MB"


def _lines(records: list[dict]) -> Path:
    path = HERE / "records.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def interfaces() -> None:
    """Text messages, or school questions of four options: 1, 100 and 1,000 texts to score."""
    spam = pl.read_csv((DATA / "sms_spam/spam.csv").read_bytes().decode("latin-1").encode())
    texts = [{"text": text, "label": label} for label, text in spam.select("v1", "v2").rows()]
    with gzip.open(DATA / "openbookqa/train.jsonl.gz") as lines:
        questions = list(map(json.loads, lines))
    header("model", "train", "CLI: 1", "100", "1,000", "Python ms", "server ms", "explain ms")
    for name in [name for name in MODELS if name in sys.argv] or MODELS:
        options = MODELS[name]
        asking = name in ("cross-encoder", "qa-lstm")
        known, new = (
            (questions[:400], questions[-250:]) if asking else (texts[:2_500], texts[-1_000:])
        )
        cells = [_cell("train", _lines(known), "-o", MODEL, *options)]
        model, direct, served = sortal.load(MODEL), [], []
        with listening([sys.executable, "-m", "sortal", "serve", MODEL, "--port"]) as server:
            for some in (new[:1], new[: len(new) // 10], new):
                cells.append(_cell("predict", MODEL, _lines(some)))
                keys = ["question", "candidates"] if asking else ["text"]
                given = [[each[key] for each in some] for key in keys]
                body = {"questions": some} if asking else {"texts": given[0]}
                repeats = 1 if some is new and not model.predictor_.model.quick else 3
                direct.append(timed(lambda own=model, given=given: own.predict(*given), repeats)[0])
                served.append(timed(lambda body=body: server.ask("/v1/predict", body), repeats)[0])
        explaining = timed(lambda own=model, given=given: own.explain(*(x[0] for x in given)), 3)[0]
        shown = (" / ".join(f"{1e3 * s:,.1f}" for s in own) for own in (direct, served))
        row(name, *cells, *shown, 1e3 * explaining)


def _shapes(scale: int) -> dict[str, Rows]:
    """Longer texts and more classes are made by joining real texts."""
    reviews, intents, random = (
        load("imdb", "train"),
        load("banking77", "train"),
        np.random.default_rng(0),
    )
    sides = {side: np.flatnonzero(np.array(reviews.labels) == side) for side in set(reviews.labels)}
    long = sorted(sides) * 20 * scale
    books = [" ".join(reviews.take(random.choice(sides[side], 110)).texts) for side in long]
    pool = np.flatnonzero(np.isin(intents.labels, sorted(set(intents.labels))[:23]))
    one, two = (intents.take(random.choice(pool, 5_000 * scale)) for _ in range(2))
    paired = [f"{a} / {b[::-1]}" for a, b in zip(one.texts, two.texts, strict=True)]
    many = load("sib200", "train")
    thai = many.take([n for n, text in enumerate(many.texts) if any("ก" <= c <= "๛" for c in text)])
    return {
        "30 rows": reviews.sample(30 * scale),
        "tweet-sized": load("thucnews", "train").sample(1_000 * scale),
        "50 pages each": Rows(books, long),
        "529 classes": Rows(paired, list(map("{}+{}".format, one.labels, two.labels))),
        "Thai": thai.sample(70 * scale),
    }


def shapes() -> None:
    header("input", "rows", "train", "train bag", "predict", "eval --report", "explain", "audit")
    small, large = _shapes(1), _shapes(10)
    for name in [name for name in small if name in sys.argv] or small:
        for rows in (small[name], large[name]):
            data = rows.write(HERE / "a.csv")
            bag = _cell("train", data, "--model", "bag", "-o", MODEL)
            row(
                *(name, f"{len(rows.texts):,}", _cell("train", data, "-o", MODEL), bag),
                _cell("predict", MODEL, data, "-o", HERE / "out.csv"),
                _cell("eval", MODEL, data, "--report", HERE / "out.html"),
                _cell(
                    "explain",
                    MODEL,
                    rows.sample(len(rows.texts) // 10).write(HERE / "b.csv"),
                    "--json",
                ),
                _cell("audit", data, "-o", HERE / "out.csv"),
            )


if __name__ == "__main__":
    main(interfaces, shapes)
