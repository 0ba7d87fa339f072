"""Fine-tuning, torch-free prediction and export."""

import json
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers
from encoders import REAL, old_style, tiny
from samples import FILLER, TICKETS, table, tagged, tickets, topics

import sortal
from sortal import Classifier, SortalError, extras
from sortal.data.texts import Texts
from sortal.encoders.choice import is_english
from sortal.encoders.runtime import Graph
from sortal.neural import exercise, loop, pretrained, to_onnx
from sortal.neural.gpu import Batched

TEXTS, LABELS = topics(300)
NEW, NEW_LABELS = topics(100, seed=1)
QUICK = {"learning_rate": 3e-3, "epochs": 6}


class Trained(Exception):
    pass


@pytest.fixture
def weights_after(monkeypatch):
    """Trains without exporting, and gives the weights."""

    def stop(network, *_):
        raise Trained(torch.cat([parameter.flatten() for parameter in network.parameters()]))

    def train(model, *data, **more):
        with monkeypatch.context() as patch, pytest.raises(Trained) as caught:
            patch.setattr(to_onnx, "export", stop)
            model.fit(*(data or (TEXTS, LABELS)), **more)
        return caught.value.args[0]

    return train


@pytest.fixture(scope="module")
def saved(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("transformer")
    Classifier(encoder=encoder, **QUICK).fit(TEXTS, LABELS).save(folder)
    return folder


@pytest.mark.parametrize("family", ["distilbert", "roberta", "xlm-roberta", "modernbert"])
def test_each_family_learns_and_agrees_with_its_export(cli, family):
    model = Classifier(encoder=tiny("encoder", family), **QUICK).fit(TEXTS, LABELS)
    assert model.score(NEW, NEW_LABELS) > 0.9
    model.save("model")
    cli("export", "model", "--to", "transformers", "-o", "out")
    found = transformers.pipeline("text-classification", "out", device="cpu")(NEW)
    assert [each["label"] for each in found] == model.predict(NEW).tolist()


def test_a_real_encoder_from_the_command_line(cli):
    result = cli("train", TICKETS, "--model", "transformer", "--epochs", 6, "-o", "model")
    assert f"Using the encoder {REAL}" in result.err and "Cut 0 of 120" in result.err
    assert "validation loss" in result.err and not Path("model.checkpoint").exists()
    lines = "I'd like my money back\nThe postman lost it\nmy passphrase is rejected"
    assert cli("predict", "model", stdin=lines).column() == ["billing", "delivery", "account"]


def test_prediction_needs_neither_torch_nor_transformers(saved):
    block = "import sys; sys.modules.update(torch=None, transformers=None, huggingface_hub=None)"
    command = [sys.executable, "-c", f"{block}; import sortal.__main__", "predict", saved]
    run = subprocess.run(command, input=NEW[0], capture_output=True, text=True, check=True)
    assert json.loads(run.stdout)["confidence"] == sortal.load(saved).confidence(NEW[:1])[0]


def test_a_text_scores_the_same_alone_pickled_or_batched_as_on_a_gpu(saved):
    model = sortal.load(saved)
    texts = [*NEW[:9], "soup " * 500, "goal"]
    together = pickle.loads(pickle.dumps(model)).predict_proba(texts)
    assert (together == [model.predict_proba([text])[0] for text in texts]).all()
    inner = model.predictor_.model
    batched = Batched.load(inner.weights, inner.tokenizer)
    batched.most_tokens = 100
    logits = batched([inner.tokenizer.one(text)[0] for text in texts])
    assert logits == pytest.approx(inner.score(Texts.of(texts), 1), abs=0.1)


def test_the_onnx_export_runs_in_padded_batches(cli, saved):
    cli("export", saved, "--to", "onnx", "-o", "out")
    assert "never overwrites" in cli("export", saved, "--to", "onnx", "-o", "out", status=2).err
    inputs = transformers.AutoTokenizer.from_pretrained("out")(
        [*NEW, "goal " * 20], padding=True, return_tensors="np", return_token_type_ids=False
    )
    graph = Path("out/model.onnx").read_bytes()
    names = json.loads(Path("out/config.json").read_text())["id2label"]
    labels = [names[str(best)] for best in Graph(graph)(dict(inputs))[0].argmax(axis=1)]
    assert labels[:-1] == sortal.load(saved).predict(NEW).tolist()
    assert sys.prefix.encode() not in graph


def test_each_step_is_recorded_but_not_the_encoders_path(saved, encoder):
    history = sortal.load(saved).history_
    assert len(history) == 90 and sum(step["valid_loss"] is not None for step in history) == 6
    assert str(Path(encoder).parent) not in (saved / "sortal.json").read_text()


@pytest.mark.parametrize("spoiled", [False, True])
def test_quantizing_is_kept_only_if_it_proves_as_good(encoder, saved, monkeypatch, spoiled):
    if spoiled:  # Another model's graph stands in for a quantizer that does harm.
        graph = sortal.load(saved).predictor_.model.graph
        monkeypatch.setattr("sortal.models.transformer.quantize", lambda _: graph)
    rename = {"food": "z", "sport": "b", "weather": "a"}.get
    texts, labels = topics(1_200)
    model = Classifier(encoder=encoder, **QUICK | {"epochs": 3}).fit(
        texts, list(map(rename, labels))
    )
    assert model.predictor_.model.quantized is not spoiled
    assert model.score(NEW, list(map(rename, NEW_LABELS))) > 0.95


def test_several_labels_from_an_old_style_folder():
    model = Classifier(encoder=old_style("encoder"), **QUICK | {"epochs": 10}).fit(*tagged(500))
    assert model.score(*tagged(200, seed=1)) > 0.9


def test_long_texts_keep_their_ends_or_are_read_whole(encoder, saved):
    filler = " ".join(FILLER * 5)
    assert sortal.load(saved).predict([f"{filler} " + "goal match " * 9]) == ["sport"]
    ends = " ".join(FILLER[:8])  # All that a head and tail of 16 tokens would see.
    texts = [f"{ends} {text} {ends}" for text in TEXTS]
    model = Classifier(encoder=encoder, long="windows", max_length=16, loss="bce", **QUICK)
    assert model.fit(texts[:250], LABELS[:250]).score(texts[250:], LABELS[250:]) > 0.9


def test_japanese_bert_keeps_its_dictionary():
    words = ["外国", "##人参", "##政権", "人参", "政権", "寿司", "野球", "が", "好き"]
    folder = old_style("encoder", words, word_tokenizer_type="mecab", do_lower_case=False)
    model = Classifier(encoder=folder, learning_rate=3e-3, epochs=30)
    model.fit(["寿司が好き", "野球が好き", "寿司", "野球"] * 4, ["food", "sport"] * 8).save("model")
    loaded = sortal.load("model")
    assert loaded.predict(["好き寿司", "好き野球"]).tolist() == ["food", "sport"]
    tokenizer = loaded.predictor_.model.tokenizer
    assert json.loads(tokenizer.files["tokenizer_config.json"])["mecab_kwargs"] == {
        "mecab_dic": "ipadic"
    }
    # UniDic would cut this as 外国 / 人 / 参政 / 権.
    assert tokenizer.words("外国人参政権", 9)[0] == ["外国", "人参", "政権"]


def test_a_cased_vocabulary_is_not_lowered():
    folder = Path(old_style("encoder", ["Paris", "paris"]))
    files, _ = pretrained.tokenizer_of(folder, pretrained.config_of(folder), pairs=False)
    assert json.loads(files["tokenizer_config.json"])["do_lower_case"] is False


def test_a_resumed_run_ends_where_an_unbroken_one_does(encoder, weights_after, monkeypatch):
    model = Classifier(encoder=encoder, dropout=0.1, **QUICK)
    state = torch.get_rng_state()
    unbroken = weights_after(model)
    assert torch.equal(state, torch.get_rng_state())
    step = loop.Loop._step

    def interrupted(self, *arguments):
        if self.state.steps == 40:
            os.kill(os.getpid(), signal.SIGINT)
        step(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop.Loop, "_step", interrupted)
        model.fit(TEXTS, LABELS, checkpoint="run")
    assert torch.load("run")["state"]["steps"] == 41
    with pytest.raises(SortalError, match="other data or options"):
        model.fit(TEXTS[1:], LABELS[1:], checkpoint="run")
    assert torch.equal(weights_after(model, checkpoint="run"), unbroken)


def test_resume_after_a_kill(cli, write, encoder):
    arguments = ["train", str(write("a.csv", table(TEXTS, LABELS))), "-o", "model"]
    arguments += ["--encoder", encoder, "--epochs", "6", "--learning-rate", "3e-3"]
    script = f"""
import os
from sortal.cli.app import run
from sortal.neural import loop
loop.CHECKPOINT_SECONDS, step = 0, loop.Loop._step
kill = lambda: os.kill(os.getpid(), 9)
loop.Loop._step = lambda self, *a: kill() if self.state.steps == 9 else step(self, *a)
run({arguments})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert "Resuming after step 9" in cli(*arguments, "--resume").err
    assert (
        sortal.load("model").score(NEW, NEW_LABELS) > 0.9 and not Path("model.checkpoint").exists()
    )


def test_a_time_budget_fits_the_schedule_to_it(encoder, weights_after, monkeypatch):
    clock, rates, step = [0.0], [], loop.Loop._step

    def slow(self, *arguments):
        step(self, *arguments)
        clock[0] += 10
        rates.append(self.optimizer.param_groups[0]["lr"])

    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    monkeypatch.setattr(loop.Loop, "_step", slow)
    weights_after(Classifier(encoder=encoder, time="5m", epochs=100, learning_rate=1e-3))
    assert 250 <= clock[0] <= 300
    assert max(rates) > 9e-4 and rates[0] < 1e-4 and rates[-1] < 1e-4


def test_running_out_of_memory_accumulates_the_same_gradients(encoder, weights_after, monkeypatch):
    model = Classifier(encoder=encoder, epochs=1)
    whole, outputs = weights_after(model), exercise.Exercise._outputs

    def cramped(self, sequences):
        if len(sequences) > 5:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return outputs(self, sequences)

    monkeypatch.setattr(exercise.Exercise, "_outputs", cramped)
    assert (weights_after(model) - whole).abs().mean() < 2e-5


def test_mixed_precision_learns(encoder, monkeypatch):
    monkeypatch.setattr("sortal.neural.hardware.half_precision", lambda: torch.bfloat16)
    assert Classifier(encoder=encoder, **QUICK).fit(TEXTS, LABELS).score(NEW, NEW_LABELS) > 0.9


def test_a_diverged_run_is_not_saved(cli, write, encoder):
    options = "--encoder", encoder, "--learning-rate", 100, "--epochs", 2
    assert (
        "diverged"
        in cli("train", write("a.csv", table(TEXTS, LABELS)), "-o", "m", *options, status=2).err
    )
    assert not Path("m").exists()


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_encoders_that_cannot_be_used(write):
    write("tf/bert_config.json", "{}"), write("tf/bert_model.ckpt.index", "")
    torch.save({"weight": Trap()}, Path(old_style("unsafe"), "pytorch_model.bin"))
    torch.save({"other": torch.ones(1)}, Path(old_style("hollow"), "pytorch_model.bin"))
    faults = {
        "tf": "TensorFlow(?s:.*)from_tf=True",
        "unsafe": "not safe",
        "hollow": "lacks weights",
    }
    for folder, message in (faults | {"./typo": "no folder"}).items():
        with pytest.raises(SortalError, match=message):
            Classifier(encoder=folder).fit(TEXTS, LABELS)
    assert not Path("sprung").exists()


def test_a_missing_extra_gives_its_command(cli, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    err = cli("train", TICKETS, "--model", "transformer", "-o", "model", status=2).err
    assert 'pip install ".[transformer]"' in err


def test_the_language_decides_the_encoder():
    english = tickets()[0]
    assert is_english(Texts.of(english))
    for other in (
        "荷物がまだ届きません",
        "Mein Paket ist immer noch nicht da",
        "paket saya belum sampai",
    ):
        assert not is_english(Texts.of([other] * 9))
    assert not is_english(Texts.of(english + ["посылка не пришла"] * 20))
    assert is_english(Texts.of([*english, "a café"]))
