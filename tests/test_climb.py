"""`embed`, and `--time` alone."""

import os
import pickle
import signal
import sys
from dataclasses import replace

import numpy as np
import pytest
from encoders import REAL
from samples import SAVED, TICKETS, table, tagged, tickets, topics
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import sortal
from sortal import Classifier, SortalError, extras
from sortal.data.texts import Texts
from sortal.decide.blend import Trial
from sortal.encoders import choice
from sortal.models import logistic
from sortal.models.embed import Embed
from sortal.models.transformer import Transformer
from sortal.neural import loop

UNSEEN_WORDS = ["I'd like reimbursement", "the postman is overdue", "my passphrase is rejected"]


@pytest.fixture
def tiny_default(encoder, monkeypatch):
    monkeypatch.setitem(choice.ENCODERS, (True, False), encoder)
    monkeypatch.setitem(choice.ENCODERS, (False, False), encoder)


def test_embed_learns_meaning_from_a_handful_and_then_needs_no_torch(monkeypatch):
    texts, labels = tickets()
    rows = [row for row, label in enumerate(labels) if labels[:row].count(label) < 6]
    few = [texts[row] for row in rows], [labels[row] for row in rows]
    model = Classifier("embed").fit(*few)
    assert model.predict(UNSEEN_WORDS).tolist() == ["billing", "delivery", "account"]
    assert model.predictor_.model.encoder == REAL
    monkeypatch.setitem(sys.modules, "sortal.neural", None)  # The converted encoder was kept.
    again = Classifier("embed").fit(*few).predict_proba(texts)
    assert (again[:3] == [model.predict_proba([text])[0] for text in texts[:3]]).all()


def test_embed_reads_each_text_once_and_takes_several_labels(encoder, monkeypatch):
    read, run = [], Embed._run
    monkeypatch.setattr(Embed, "_run", lambda *a: (read.append(run(*a)), read[-1])[1])
    model = Classifier("embed", encoder=encoder).fit(*tagged(600))
    assert sum(map(len, read)) == 600 + 3  # And the labels' names.
    assert model.validation_["micro_f1"] > model.validation_["baseline"]["micro_f1"] + 0.2


def test_embed_out_of_time_still_knows_every_label(encoder):
    model = Classifier("embed", encoder=encoder, time=1e-3).fit(*topics(weights=[50, 50, 1]))
    assert np.isfinite(model.predict_proba(["rain"])).all() and len(model.classes_) == 3


def test_the_linear_layer_is_scikit_learns():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=200)
    vectors = (random.normal(size=(200, 9)) + np.eye(9)[labels]).astype("f")
    layer, bias = logistic.fit(vectors, np.eye(3, dtype=bool)[labels], np.ones(200), False, np.inf)
    scaled = (vectors - vectors.mean(0)) / np.sqrt(vectors.var(0).sum())
    expected = LogisticRegression(C=2).fit(scaled, labels).predict_proba(scaled)
    assert np.exp(log_softmax(vectors @ layer + bias, 1)) == pytest.approx(expected, abs=0.01)


def trial(skills, rows=3_000, seed=0):
    """Calibrated models that each see the label through noise of their own."""
    random = np.random.default_rng(seed)
    truth = np.eye(4, dtype=bool)[random.integers(4, size=rows)]
    planes = [log_softmax(s * (s * truth + random.normal(size=truth.shape)), 1) for s in skills]
    return Trial(np.array(planes, "f"), truth, False, [False] + [True] * (len(skills) - 1))


def test_a_model_is_kept_only_if_it_helps():
    weights = trial([2.5, 0.01, 2]).stages()[-1].weights
    assert weights == pytest.approx([1, 0, 1], abs=0.15) and weights[1] == 0
    same = trial([2, 2])
    assert same.stages()[-1].gate and not replace(same, planes=same.planes[[0, 0]]).stages()[1:]


def test_the_gate_spares_the_encoder_and_costs_little_on_new_rows():
    blend, new = trial([2.7, 2]).stages()[-1], trial([2.7, 2], 50_000, seed=1)
    assert blend.sure(new.planes[0]).mean() > 0.5
    cost = new.right(blend.mix(new.planes)).mean() - new.right(blend.scores(new.planes)).mean()
    assert 0 <= cost < 0.003


def test_a_model_that_was_scored_on_some_rows_is_judged_on_those():
    partial = trial([2, 2])
    partial.planes[1, 500:] = np.nan
    assert partial.stages()[-1].weights[1] > 0.7 and np.isfinite(partial.unbiased_scores(0)).all()


def test_choosing_among_many_does_not_inflate_the_score():
    chosen, reported = [], []
    for seed in range(6):
        noise = trial([1] * 12, 60, seed)
        noise = replace(noise, truth=np.random.default_rng(seed).permutation(noise.truth))
        chosen.append(noise.right(noise.stages()[-1].scores(noise.planes)).mean())
        reported.append(noise.right(noise.unbiased_scores(0)).mean())
    assert np.mean(reported) < min(0.3, np.mean(chosen))


def test_the_climb_from_the_command_line(cli):
    result = cli("train", TICKETS, "--time", "2m", "-o", "model")
    assert all(word in result.out for word in ("fast", "embed", "MB", "texts a second"))
    found = cli("predict", "model", stdin="\n".join(UNSEEN_WORDS)).column()
    assert found == ["billing", "delivery", "account"]
    assert clone(sortal.load("model")).get_params()["model"] is None
    options = "--time", "1m", "--epochs", 2, "-o", "model"
    assert "chooses --epochs itself" in cli("train", TICKETS, *options, status=2).err


@pytest.mark.parametrize("lacking", ["extra", "network"])
def test_with_no_encoder_it_tunes_fast_and_says_so(cli, write, monkeypatch, lacking):
    def offline(name):
        raise SortalError(f"The encoder {name} could not be downloaded")

    if lacking == "extra":
        monkeypatch.setattr(extras, "find_spec", lambda name: None)
    monkeypatch.setattr("sortal.models.network.fetch", offline)
    other = write("model.checkpoint", "from another run")
    result = cli("train", write("a.csv", table(*topics(noise=0.2))), "--time", "5m", "-o", "model")
    assert "usually gain" in result.err and "fast, closer fit" in result.out and other.exists()
    assert sortal.load("model").score(*topics(seed=1)) > 0.98


def test_several_labels_and_abstention(tiny_default):
    model = Classifier(time="1m", max_error=0.1).fit(*tagged(1_000))
    texts, labels = tagged(200, seed=1)
    answers = pickle.loads(pickle.dumps(model)).decide(texts)
    assert sum(a == b for a, b in zip(answers, labels, strict=True)) > 180


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_keeps_the_best_so_far(cli, write, tiny_default, monkeypatch, presses):
    step = loop.Loop._step

    def interrupted(self, *arguments):
        assert self.state.steps < 8
        for _ in range(presses * (self.state.steps == 5)):
            os.kill(os.getpid(), signal.SIGINT)
        step(self, *arguments)

    monkeypatch.setattr(loop.Loop, "_step", interrupted)
    result = cli("train", write("a.csv", table(*topics(1_600))), "--time", "9m", "-o", "model")
    assert "Stopped" in result.err and ("transformer" in result.out) == (presses == 1)
    assert sortal.load("model").score(*topics(seed=1)) > 0.98


def test_a_fine_tuned_candidate_is_judged_only_on_rows_that_it_never_saw(tiny_default, monkeypatch):
    fits, fit = [], Transformer.fit
    monkeypatch.setattr(Transformer, "fit", lambda lesson: fits.append(fit(lesson)) or fits[-1])
    monkeypatch.setattr("sortal.neural.finetune.MOST_EPOCHS", 1)
    Classifier(time="9m").fit(*topics(1_600))
    assert len(fits[0].held) > 300 and not np.isin(fits[0].held, fits[0].learned).any()


def test_only_doubtful_texts_reach_the_encoder(monkeypatch):
    model = sortal.load(SAVED / "1-cascade")
    texts, read, score = [*topics(50, seed=1)[0], "", "zxqv", "soup goal rain"], [], Embed.score
    together = model.predict_proba(texts)
    monkeypatch.setattr(Embed, "score", lambda *a: read.extend(a[1]) or score(*a))
    assert (together == [model.predict_proba([text])[0] for text in texts]).all()
    assert "zxqv" in read and len(read) < 30
    sure = next(text for text in texts if text not in read)
    assert (
        model.predictor_.model.attribute(Texts.of([sure]), np.eye(3))
        and model.explain("zxqv").spans
    )
