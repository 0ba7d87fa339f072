"""The model folder, and the promise that saved models keep opening."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import SAVED, TICKETS, tickets, topics

import sortal
from sortal import Classifier, SortalError
from sortal.models import MODELS

EXAMPLES = sorted(SAVED.glob("*/"))


def test_every_kind_of_model_has_a_saved_example():
    cards = [json.loads((folder / "sortal.json").read_bytes()) for folder in EXAMPLES]
    assert {card["model"]["name"] for card in cards} == {*MODELS, "cascade"}


@pytest.mark.parametrize("folder", EXAMPLES, ids=lambda folder: folder.name)
def test_released_models_give_their_recorded_scores(folder):
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    model = sortal.load(folder)
    texts = expected["texts"]
    if isinstance(model, sortal.Ranker):
        scores = [score for _, score in sorted(model.rank(texts[0], texts))]
    else:
        assert model.classes_.tolist() == expected["labels"]
        scores = model.predict_proba(texts)
    assert scores == pytest.approx(np.array(expected["scores"]), abs=expected["tolerance"])


@pytest.mark.parametrize("name", ["fast", "bag"])
def test_a_moved_model_is_the_same_and_holds_no_rare_word(name):
    texts, labels = tickets()
    model = Classifier(name).fit([*texts, "refund for zebulon"], [*labels, "billing"])
    model.save("here")
    shutil.move("here", "there")
    loaded = sortal.load("there")
    assert (loaded.predict_proba(texts) == model.predict_proba(texts)).all()
    assert loaded.validation_ == json.loads(json.dumps(model.validation_))
    for file in Path("there").iterdir():
        assert file.suffix in (".json", ".safetensors") and b"zebulon" not in file.read_bytes()


def test_replacing_keeps_other_files_and_leaves_no_old_ones(write, tickets_model):
    shutil.copytree(tickets_model, "model")
    write("model/weights.safetensors", "mine")
    Classifier().fit(*topics()).save("model")
    named = json.loads(Path("model/sortal.json").read_text())["files"].values()
    assert {f.name for f in Path("model").iterdir()} == {
        *named,
        "sortal.json",
        "weights.safetensors",
    }
    write("other/sortal.json", "my notes")
    with pytest.raises(SortalError, match="will not be overwritten"):
        sortal.load("model").save("other")


@pytest.mark.parametrize("failing", range(3))
def test_a_full_disk_leaves_the_older_model(tickets_model, monkeypatch, failing):
    shutil.copytree(tickets_model, "model")
    before, calls = sorted(Path("model").iterdir()), iter(range(9))

    def fsync(_):
        if next(calls) == failing:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        Classifier().fit(*topics()).save("model")
    assert sorted(Path("model").iterdir()) == before
    assert sortal.load("model").predict(["my refund"]) == ["billing"]


def test_a_kill_just_before_the_swap_leaves_the_older_model():
    Classifier().fit(*topics()).save("model")
    script = f"""
import os, sys
from sortal.cli.app import run
swapping = lambda event, args: event == "os.rename" and "sortal.json" in str(args[1])
sys.addaudithook(lambda *call: swapping(*call) and os._exit(9))
run(["train", {str(TICKETS)!r}, "-o", "model"])
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert sortal.load("model").predict(["soup"]) == ["food"]


@pytest.mark.parametrize(
    ("pattern", "change", "message"),
    [
        ("weights-*", lambda content: content[:-9], "cut short"),
        ("sortal.json", lambda content: content[:90], "cut short"),
        ("sortal.json", lambda content: content.replace(b'"format": 1', b'"format": 99'), "newer"),
        ("sortal.json", lambda content: content.replace(b'"weights-', b'"../weights-'), "missing"),
    ],
)
def test_a_damaged_model_names_the_cause(cli, tickets_model, pattern, change, message):
    shutil.copytree(tickets_model, "model")
    (file,) = Path("model").glob(pattern)
    file.write_bytes(change(file.read_bytes()))
    assert message in cli("predict", "model", stdin="refund", status=2).err


def test_a_mistyped_path(cli):
    assert "no such folder" in cli("predict", "someone/model", status=2).err
