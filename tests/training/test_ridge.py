"""Ridge regression, and the linear head that is built on it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from pet.training.ridge import LinearHead, ridge

TRUTH = np.arange(1200) % 4


def rng(seed=0):
    return np.random.default_rng(seed)


@given(st.integers(2, 12), st.integers(1, 12), st.integers(0, 99))
def test_the_primal_and_the_dual_solution_are_those_of_scikit_learn(rows, size, seed):
    x, y = rng(seed).normal(size=(rows, size)), rng(seed + 1).normal(size=(rows, 2))
    plain = Ridge(0.5, fit_intercept=False).fit(x, y).coef_.T
    assert ridge(x, y, 0.5) == pytest.approx(plain, abs=1e-8)


def test_a_head_starts_from_the_names_and_drops_them_if_they_mislead():
    x = np.eye(4, 20)[TRUTH] * 3 + rng().normal(size=(1200, 20))

    def right(names, rows):
        inputs = np.hstack([x, names])
        fit = LinearHead(inputs[32:], 4).fit(inputs[:rows], np.eye(4)[TRUTH[:rows]], rows)
        return np.mean(fit.logits(inputs[32:]).argmax(axis=1) == TRUTH[32:])

    assert right(x[:, :4], 0) > 0.9
    assert right(np.roll(x[:, :4], 1, axis=1), 0) < 0.1
    assert right(np.roll(x[:, :4], 1, axis=1), 32) > 0.85


@given(st.sampled_from([5, 60]), st.integers(0, 99), st.integers(0, 9))
def test_a_heads_held_out_logits_are_those_of_refitting_without_the_row(size, seed, row):
    inputs, targets = rng(seed).normal(size=(30, size + 3)), rng(seed).random((30, 3)) < 0.4
    head = LinearHead(inputs, 3)
    without = head.fit(np.delete(inputs, row, 0), np.delete(targets, row, 0), 9)
    held_out = head.fit(inputs, targets, 10).leave_one_out
    assert held_out[row] == pytest.approx(without.logits(inputs)[row], abs=1e-8)
