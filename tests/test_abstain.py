import numpy as np
from samples import table, tagged, topics

from sortal import Classifier
from sortal.decide import abstain


def test_the_promised_rate_holds_with_the_promised_probability():
    """A row of confidence c is right with probability c, so the true error is known."""
    rng, errors = np.random.default_rng(0), []
    for _ in range(300):
        confidence = rng.uniform(0.8, 1, 1_500)
        threshold = abstain.certify(confidence, rng.random(1_500) < confidence, 0.05).threshold
        errors.append(0 if threshold is None else (1 - threshold) / 2)
    assert np.mean(np.array(errors) > 0.05) <= abstain.RISK
    assert np.median(errors) > 0.025  # Not by answering next to nothing.


def test_unsure_rows_are_left_to_a_person(cli, write):
    write("a.csv", table(*topics(4_000, noise=0.25)))
    write("b.csv", table(*topics(2_000, seed=1, noise=0.25)))
    assert "Answered" in cli("train", "a.csv", "-o", "model", "--max-error", 0.05).out
    scores = cli("eval", "model", "b.csv", "--json").json
    assert scores["answered"] > 0.7 and scores["answered_error"] <= 0.05 < 1 - scores["accuracy"]
    rows = cli("predict", "model", stdin="goal in the stadium\nwe saw it").rows
    assert [row["prediction"] for row in rows] == ["sport", None] and rows[1]["confidence"] > 0
    seen = cli("eval", "model", "a.csv", "--json").json["seen_in_training"]
    assert abs(seen - 3_200) < 10  # The certifying fifth was never trained on.


def test_too_little_data_is_said_and_nothing_is_answered(caplog):
    model = Classifier(max_error=0.01).fit(*topics(100))
    assert "cannot support --max-error 0.01" in caplog.text
    assert model.decide(["soup and bread"]) == [None]
    assert model.predict(["soup and bread"]) == ["food"]


def test_several_labels_abstain_on_the_whole_list():
    model = Classifier(max_error=0.05).fit(*tagged(1_500))
    assert model.decide(["we saw soup bread and then a goal match", "zxqv"]) == [
        ["food", "sport"],
        None,
    ]
