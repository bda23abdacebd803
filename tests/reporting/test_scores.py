"""Scores of predictions, against scikit-learn and against values worked out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from pet.arrays import softmax
from pet.data.label_space import Candidates, LabelSpace
from pet.example import Example
from pet.reporting.metrics import Predictions, calibration_error, scores, token_f1


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_metrics_agree_with_scikit_learn(pairs):
    truth, predicted = np.array(pairs).T
    rows = [Example("", {}, str(label)) for label in truth]
    report = scores(Predictions(LabelSpace(list("0123")), rows, np.eye(4)[predicted]))
    assert report["accuracy"] == pytest.approx(np.mean(truth == predicted))
    assert report["macro_f1"] == pytest.approx(f1_score(truth, predicted, average="macro"))
    assert report["never_predicted"] == [str(k) for k in range(4) if k not in predicted]


def test_group_and_answer_metrics():
    probabilities = softmax(np.array([[1.0, 0], [0, 1], [1, 0], [0, 0]]))
    rows = [Example("", {"q": q}, label) for q, label in zip("aabb", "1211", strict=True)]
    report = scores(Predictions(LabelSpace(["1", "2"]), rows, probabilities), ["q"])
    assert (report["accuracy"], report["exact_match"], report["f1"]["1"]) == (0.75, 0.5, 0.8)
    both, last = (["Bo", "Bo Lin"], "1"), (["Bo Lin"], "2")
    rows = [
        Example("", {}, at, "", ["Bo", "Bo Lin"], right) for right, at in (both, both, last, last)
    ]
    report = scores(Predictions(Candidates(["1", "2"]), rows, probabilities))
    assert (report["accuracy"], report["token_f1"]) == pytest.approx((0.5, (1 + 1 + 2 / 3) / 4))
    assert token_f1("The U.S.", "us") == 1


def test_calibration_error():
    confidence, right = np.array([0.95, 0.95, 0.55, 0.55]), np.array([True, False, True, True])
    assert calibration_error(confidence, right) == pytest.approx(0.45)
