"""Scores against scikit-learn's and SciPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from sortal.data.examples import Targets, Task
from sortal.decide.deciders import Predictions
from sortal.results.metrics import Tally

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def scores_of(task, truth, chosen, confidence=0.5):
    tally, rows = Tally(task, list(range(4)), [0, 1, 0, 0]), np.arange(len(truth))
    made = Predictions(None, Targets.of(chosen), confidence + 0 * rows, rows < 0, rows >= 0)
    for batch in np.array_split(rows, 2):
        tally.add(made, Targets.of(truth), batch)
    return tally.scores()


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_one_label(pairs):
    truth, chosen = np.array(pairs).T
    scores = scores_of(Task.ONE, truth[:, None], chosen[:, None])
    for average in ("macro", "weighted"):
        expected = metrics.precision_recall_fscore_support(truth, chosen, average=average)[:3]
        assert list(vars(getattr(scores, average)).values())[:3] == pytest.approx(expected)
    assert [each.f1 for each in scores.per_class] == pytest.approx(
        metrics.f1_score(truth, chosen, average=None)
    )
    interval = binomtest(int((truth == chosen).sum()), len(truth)).proportion_ci(method="wilson")
    assert scores.accuracy_interval == pytest.approx(tuple(interval), abs=1e-6)
    assert scores.baseline.accuracy == pytest.approx((truth == 1).mean())
    assert scores.baseline.macro_f1 == pytest.approx(
        metrics.f1_score(truth, truth * 0 + 1, average="macro")
    )
    for each in scores.confusions:
        assert each.rows == pairs.count((each.label, each.prediction))


@given(st.lists(st.tuples(*[st.sets(st.integers(0, 3)).map(sorted)] * 2)))
def test_several_labels(pairs):
    truth, chosen = zip(([0, 1, 2, 3], [0]), *pairs, strict=True)
    scores = scores_of(Task.SEVERAL, truth, chosen)
    dense = Targets.of(truth).dense(4), Targets.of(chosen).dense(4)
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(*dense))
    assert scores.micro_f1 == pytest.approx(metrics.f1_score(*dense, average="micro"))
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(*dense, average="macro"))


def test_calibration_error_weighs_each_bins_gap():
    scores = scores_of(Task.ONE, [[0]] * 4, [[0], [0], [0], [1]], np.array([0.5, 0.9, 0.9, 0.9]))
    assert scores.calibration_error == pytest.approx(0.5 / 4 + (0.9 - 2 / 3) * 3 / 4)
