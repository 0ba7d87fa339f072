"""Answer selection: accuracy on shuffled candidates, and speed beside sentence-transformers."""

import gzip
import json
import random
import tempfile
from pathlib import Path

from corpora import DATA
from measure import THREADS, command, header, main, row, timed

import sortal

SCRATCH = tempfile.TemporaryDirectory()
MODEL = Path(SCRATCH.name, "model")


def _wikiqa(part: str) -> Path:
    """Candidates stand in page order, which gives the answer away."""
    path, rng = Path(SCRATCH.name, f"{part}.jsonl"), random.Random(0)
    with gzip.open(DATA / f"wikiqa/{part}.jsonl.gz") as lines, path.open("w") as file:
        for record in map(json.loads, lines):
            order = rng.sample(range(len(record["candidates"])), len(record["candidates"]))
            record["candidates"] = [record["candidates"][at] for at in order]
            record["answers"] = [order.index(at) for at in record["answers"]]
            print(json.dumps(record), file=file)
    return path


def _run(name: str, model: str, test: Path, *train) -> None:
    seconds, _, _ = command("train", *train, "--model", model, "-o", MODEL)
    scores = json.loads(command("eval", MODEL, test, "--json")[2])
    header("set", "model", "train s", "questions", "top-1", "chance", "MAP", "MRR", "ECE")
    top = 100 * scores["accuracy"], 100 * scores["baseline"]["accuracy"]
    row(
        name,
        model,
        seconds,
        scores["ranked"],
        *top,
        scores["map"],
        scores["mrr"],
        scores["calibration_error"],
    )


def lstm() -> None:
    _run("wikiqa", "qa-lstm", _wikiqa("test"), _wikiqa("train"), "--valid", _wikiqa("dev"))


def cross_encoder() -> None:
    import torch
    from sentence_transformers import CrossEncoder

    test = _wikiqa("test")
    _run("wikiqa", "cross-encoder", test, _wikiqa("train"), "--valid", _wikiqa("dev"))
    records = [json.loads(line) for line in test.read_text().splitlines()[:60]]
    torch.set_num_threads(THREADS)
    trained = sortal.load(MODEL).set_params(threads=THREADS)
    rankers = {
        "CrossEncoder.rank": CrossEncoder(trained.predictor_.model.encoder, device="cpu"),
        f"Ranker.rank, trained, int8: {trained.predictor_.model.quantized}": trained,
        "Ranker.rank, untrained": sortal.Ranker(threads=THREADS),
    }
    header("wikiqa", "pairs per second")
    for name, ranker in rankers.items():
        ranker.rank("warm", ["up", "first"])
        seconds, _ = timed(
            lambda own=ranker: [own.rank(r["question"], r["candidates"]) for r in records]
        )
        row(name, sum(len(record["candidates"]) for record in records) / seconds)


def textbook() -> None:
    questions = json.loads((DATA / "tqa/val.json").read_text())
    test = Path(SCRATCH.name, "tqa.json")
    test.write_text(json.dumps([each for each in questions if len(each["answerChoices"]) > 2]))
    sets = [DATA / f"{name}/train.jsonl.gz" for name in ("arc_easy", "openbookqa")]
    _run("tqa", "cross-encoder", test, *sets, "--time", "6m")


if __name__ == "__main__":
    main(lstm, cross_encoder, textbook)
