"""The teacher's confidence."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.blank import merged, noisy_member

from pet.arrays import sigmoid, softmax
from pet.ensemble.calibration import inverse_temperature_for, shift_for, threshold_for
from pet.reporting.metrics import calibration_error


@pytest.mark.parametrize("margin", [1.0, 2.0, 3.5])
def test_the_teacher_is_about_as_sure_as_it_is_right(margin):
    truth, gold = np.arange(1200) % 4, np.arange(200) % 4
    _, logits = merged([noisy_member(0, margin * np.eye(4), truth, gold)], gold)
    assert calibration_error(softmax(logits).max(axis=1), logits.argmax(axis=1) == truth) < 0.06


@given(st.floats(0.3, 0.95), st.integers(0, 99))
def test_the_solvers_hit_their_marks(share, seed):
    logits = np.random.default_rng(seed).normal(size=(200, 4))
    sure = softmax(logits * inverse_temperature_for(logits, share)).max(axis=1)
    assert sure.mean() == pytest.approx(share, abs=1e-3)
    assert sigmoid(logits + shift_for(logits, 4 * share)).mean() == pytest.approx(share, abs=1e-3)
    chosen = sigmoid(logits) >= threshold_for(logits, 4 * share)
    assert chosen.mean() == pytest.approx(share, abs=0.01)
