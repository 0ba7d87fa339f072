import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import SAVED, TOPICS, topics

import sortal
from sortal import Classifier
from sortal.data.texts import Texts

TEXTS, LABELS = topics(300)


@pytest.fixture(scope="module", params=["fast", "bag", "transformer"])
def model(request):
    return sortal.load(SAVED / f"1-{request.param}")


def test_spans_point_into_the_original_text(model):
    text = "👍🏽 <b>ＷＥ</b> cafe\u0301 &amp; ½ ﬁne<br />goal match"
    words = [text[span.start : span.end] for span in model.explain(text).spans]
    assert words == ["👍🏽", "ＷＥ", "cafe\u0301", "&amp;", "½", "ﬁne", "goal", "match"]


@pytest.fixture(scope="module", params=["fast", "bag"])
def linear(request):
    return Classifier(request.param).fit(TEXTS, LABELS)


@given(words=st.lists(st.sampled_from([*TOPICS["food"], "rain", "東京都"]) | st.text(max_size=4)))
def test_a_linear_models_weights_add_up_to_its_score(linear, words):
    text, inner = " ".join(["soup", *words]), linear.predictor_.model
    found = linear.explain(text)
    scores = inner.score(Texts.of([text]).without_markup(), 1)[0] - inner.bias
    own = linear.classes_ == found.label
    lead = scores[own][0] - scores[~own].mean()
    assert sum(span.weight for span in found.spans) == pytest.approx(lead, abs=1e-3)
    assert "".join(piece for piece, _ in found.pieces()) == text


def test_every_interface_keeps_text_as_text(cli, tickets_model, linear):
    assert "<script>" not in linear.explain("soup <script>")._repr_html_()
    out = cli("explain", tickets_model, stdin="my refund \x1b[2J\n\n").out
    assert "for billing: refund +" in out and "\x1b" not in out
    found, blank = cli("explain", tickets_model, "--json", stdin="my refund\n\n").rows
    assert found["prediction"] == "billing" and set(found["spans"][1]) == {"start", "end", "weight"}
    assert (blank["prediction"], blank["spans"]) == (None, [])
